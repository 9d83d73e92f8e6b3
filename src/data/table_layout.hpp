// Finds a table's separator and its header, from the first rows.
#pragma once

#include "table_cells.hpp"

namespace lockstep {

struct TableLayout {
  char separator = ',';
  size_t title_bytes = 0;  // Of the rows above the header; 0 if there are none but empty ones.
};

// `start` begins the file, and is all of it if `is_all`. The separator is one of `separators`,
// which are in order of preference.
TableLayout find_table_layout(std::string_view start, bool is_all, std::string_view separators);

// Whether no cell is a number, a sentence or a long text.
bool could_be_header(const Cells& cells);

}  // namespace lockstep
