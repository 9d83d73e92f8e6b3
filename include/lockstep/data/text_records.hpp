// The records of a text that is already open, as a pipe must be once its start has been looked at.
#pragma once

#include "lockstep/base/text_input.hpp"
#include "lockstep/data/records.hpp"

namespace lockstep {

// Whether what comes next is {" or [{", but for blanks. Takes nothing.
bool opens_json_rows(TextInput& input);

// JSON or a table, whichever the text and its name show.
void for_each_text_record(TextInput& input, const Record::Visitor& visit);

// JSON Lines, a list, a list under "data", or objects one after another.
void for_each_json_record(TextInput& input, const Record::Visitor& visit);

void for_each_table_record(TextInput& input, const Record::Visitor& visit);

}  // namespace lockstep
