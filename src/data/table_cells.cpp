#include "table_cells.hpp"

#include "lockstep/base/input_limits.hpp"

namespace lockstep {
namespace {

// Where the quoted cell that opens at `at` ends; npos if not within `text`.
size_t read_quoted_cell(std::string_view text, size_t at, std::string& cell) {
  for (++at;; ++at) {
    const size_t quote = text.find('"', at);
    if (quote == text.npos) return text.npos;
    cell += text.substr(at, quote - at);
    at = quote + 1;
    if (at == text.size() || text[at] != '"') return at;
    cell += '"';
  }
}

}  // namespace

SplitRow split_row(std::string_view text, bool is_all, char separator) {
  Cells cells;
  for (size_t at = 0;; ++at) {
    const size_t begin = at;
    if (cells.size() == input_limits::columns) return {RowEnd::too_many_cells, begin};
    std::string& cell = cells.emplace_back();
    if (text.substr(at).starts_with('"')) {
      at = read_quoted_cell(text, at, cell);
      if (at == text.npos) return {is_all ? RowEnd::open_quote : RowEnd::needs_more, begin};
    } else {
      while (at < text.size() && text[at] != separator && text[at] != '\n') ++at;
      cell = text.substr(begin, at - begin);
    }
    if (at == text.size())
      return {is_all ? RowEnd::whole : RowEnd::needs_more, at, std::move(cells)};
    if (text[at] == '\n') return {RowEnd::whole, at + 1, std::move(cells)};
    if (text[at] != separator) return {RowEnd::text_after_quote, begin};
  }
}

std::string_view trimmed_cell(std::string_view cell) {
  const size_t begin = cell.find_first_not_of(" \t");
  return begin == cell.npos ? "" : cell.substr(begin, cell.find_last_not_of(" \t") + 1 - begin);
}

size_t filled_cells(const Cells& cells) {
  size_t count = 0;
  for (const std::string& cell : cells) count += trimmed_cell(cell).empty() ? 0 : 1;
  return count;
}

}  // namespace lockstep
