// Splits a row of CSV or TSV into cells, which are quoted as in RFC 4180.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

using Cells = std::vector<std::string>;

enum class RowEnd : uint8_t { whole, needs_more, open_quote, text_after_quote, too_many_cells };

struct SplitRow {
  RowEnd end = RowEnd::whole;
  size_t bytes = 0;  // With the row's line feed; or up to the cell that is at fault.
  Cells cells;
};

// The row that `text` begins with. `is_all` says that the file ends where `text` does.
SplitRow split_row(std::string_view text, bool is_all, char separator);

std::string_view trimmed_cell(std::string_view cell);
size_t filled_cells(const Cells& cells);

}  // namespace lockstep
