#include "table_layout.hpp"

#include <algorithm>
#include <optional>

#include "lockstep/base/user_words.hpp"

namespace lockstep {
namespace {

constexpr size_t most_title_rows = 10;
constexpr size_t rows_sampled = 40;
constexpr size_t longest_column_name = 64;

struct SampledRow {
  Cells cells;
  size_t filled = 0;
  size_t begin = 0;
  bool follows_gap = false;  // An empty row is above it.
};

// The first rows that hold anything, as one separator splits them.
class TableSample {
 public:
  TableSample(std::string_view start, bool is_all, char separator) {
    bool follows_gap = false;
    for (size_t at = 0; at < start.size() && rows_.size() < rows_sampled;) {
      SplitRow row = split_row(start.substr(at), is_all, separator);
      is_broken_ = row.end != RowEnd::whole && row.end != RowEnd::needs_more;
      if (row.end != RowEnd::whole) break;
      const size_t filled = filled_cells(row.cells);
      if (filled > 0) rows_.push_back({std::move(row.cells), filled, at, follows_gap});
      follows_gap = filled == 0;
      at += row.bytes;
    }
  }

  size_t named_columns() const { return rows_.empty() ? 0 : rows_[0].filled; }

  bool begins_as_table() const {
    return named_columns() > 1 && rows_.size() > 1 &&
           rows_[0].cells.size() == rows_[1].cells.size();
  }

  // Whether the rows from `first` on are all as wide.
  bool is_even(size_t first = 0) const {
    for (size_t i = first; i < rows_.size(); ++i) {
      if (rows_[i].cells.size() != rows_[first].cells.size()) return false;
    }
    return !is_broken_;
  }

  std::optional<size_t> title_bytes() const {
    for (size_t header = 1; header + 1 < rows_.size() && header <= most_title_rows; ++header) {
      if (is_header(header) && has_only_titles_above(header)) return rows_[header].begin;
    }
    return std::nullopt;
  }

 private:
  // A table of one column has nothing to tell its header by, but for the usual name.
  bool is_header(size_t index) const {
    const SampledRow& row = rows_[index];
    if (row.cells.size() == 1) return is_text_column(row.cells[0]) && is_even(index);
    return row.filled > 1 && could_be_header(row.cells) && is_even(index);
  }

  // A title is one cell. Rows of more, such as "Source:,our survey", are narrower than the header
  // and have an empty row below them, or are comments.
  bool has_only_titles_above(size_t header) const {
    const bool is_set_apart = rows_[header].follows_gap;
    if (!is_set_apart && rows_[0].filled == 1 && is_plain_name(rows_[0].cells[0])) return false;
    for (size_t i = 0; i < header; ++i) {
      const SampledRow& row = rows_[i];
      if (trimmed_cell(row.cells[0]).empty() || is_text_column(row.cells[0])) return false;
      const bool is_comment = row.cells[0].starts_with('#') && row.filled != rows_[header].filled;
      const bool is_preamble = is_set_apart && row.filled < rows_[header].filled;
      if (row.filled > 1 && !is_comment && !is_preamble) return false;
    }
    return true;
  }

  static bool is_text_column(std::string_view cell) {
    return lower_case(trimmed_cell(cell)) == "text";
  }

  static bool is_plain_name(std::string_view cell) {
    return trimmed_cell(cell).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") ==
           cell.npos;
  }

  std::vector<SampledRow> rows_;
  bool is_broken_ = false;
};

// The first of `separators` that the first line has outside quotes.
char separator_of_first_line(std::string_view start, std::string_view separators) {
  std::string line;
  bool is_quoted = false;
  for (const char letter : start) {
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (letter == '\n' && line.find_first_not_of(" \t") != line.npos) break;
    if (letter != '\n') line += letter;
  }
  const size_t found = separators.find_first_of(line);
  return separators[found == separators.npos ? 0 : found];
}

}  // namespace

TableLayout find_table_layout(std::string_view start, bool is_all, std::string_view separators) {
  const char likeliest = separator_of_first_line(start, separators);
  const std::string in_order = likeliest + std::string(separators);
  for (const char separator : in_order) {
    const TableSample sample(start, is_all, separator);
    if (sample.named_columns() > 1 && sample.is_even()) {
      return {separator, sample.title_bytes().value_or(0)};
    }
  }
  // Otherwise a table with one bad row would pass for a long title under another separator.
  const bool begins_as_table = TableSample(start, is_all, likeliest).begins_as_table();
  for (const char separator : in_order.substr(0, begins_as_table ? 1 : in_order.npos)) {
    if (const auto bytes = TableSample(start, is_all, separator).title_bytes()) {
      return {separator, *bytes};
    }
  }
  return {likeliest};
}

bool could_be_header(const Cells& cells) {
  return std::ranges::none_of(cells, [](const std::string& whole) {
    const std::string_view cell = trimmed_cell(whole);
    if (cell.empty()) return false;
    const bool is_number = cell.find_first_not_of("0123456789+-.,") == cell.npos;
    const bool is_sentence =
        cell.find(' ') != cell.npos && cell.find_last_of(".?!") == cell.size() - 1;
    return is_number || is_sentence || cell.size() > longest_column_name;
  });
}

}  // namespace lockstep
