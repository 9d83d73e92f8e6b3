// The rows of a CSV or TSV file with a header, as records whose fields are all strings.
#pragma once

#include "lockstep/data/records.hpp"

namespace lockstep {

// Whether the name ends in .csv or .tsv, in any case, with or without .gz.
bool is_named_as_table(const fs::path& path);

// Cells are quoted as in RFC 4180. The separator is a tab in a .tsv file, and otherwise the comma,
// tab, semicolon or bar that the header uses. A title above it, and empty rows, are skipped.
void for_each_csv_record(const fs::path& path, const Record::Visitor& visit);

// Another name for for_each_record.
void for_each_row(const fs::path& path, const Record::Visitor& visit);

}  // namespace lockstep
