#include <algorithm>
#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/remarks.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/csv.hpp"
#include "lockstep/data/text_records.hpp"
#include "table_layout.hpp"

namespace lockstep {
namespace {

constexpr size_t bytes_sampled = size_t{1} << 20;

class TableReader {
 public:
  explicit TableReader(TextInput& input) : input_(input), file_(input.name()) {
    std::string separators = format_extension(file_) == ".tsv" ? "\t" : ",\t;|";
    // Excel's way to name the separator.
    if (const std::string_view start = input.peek(6);
        start.starts_with("sep=") && start.find('\n') == 5) {
      separators = input.take(6)[4];
    }
    const std::string_view start = input.peek(bytes_sampled).substr(0, bytes_sampled);
    const TableLayout layout = find_table_layout(start, start.size() < bytes_sampled, separators);
    separator_ = layout.separator;
    input.take(layout.title_bytes);
    if (layout.title_bytes > 0) {
      remark(
          fmt::format("note: {}: line {} is taken as the header, and what is above it as a title",
                      file_, input.line()));
    }
    read_header();
  }

  void visit_rows(const Record::Visitor& visit) {
    bool is_first = true;
    for (Cells cells; !(cells = next_row()).empty(); is_first = false) {
      check_row(cells, is_first);
      Json row = Json::object();
      auto& fields = row.get_ref<Json::object_t&>();
      fields.reserve(names_.size());
      for (size_t i = 0; i < names_.size(); ++i) {
        if (cells[i].empty() && trimmed_cell(header_[i]).empty()) continue;
        fields.emplace_back(names_[i], std::move(cells[i]));
      }
      visit(Record::of_table(row, place()));
    }
  }

 private:
  void read_header() {
    header_ = next_row();
    if (header_.empty()) throw InputError("{}: the file is empty", file_);
    header_place_ = place();
    std::set<std::string> seen;
    for (const std::string& cell : header_) {
      std::string name(trimmed_cell(cell));
      if (name.empty()) name = fmt::format("column {}", names_.size() + 1);
      if (!seen.insert(name).second) {
        throw InputError("{}: the header names the column \"{}\" twice", place(), name);
      }
      names_.push_back(std::move(name));
    }
    if (!could_be_header(header_)) {
      remark(fmt::format(
          "warning: {} looks like a row, but is taken as the header; if the file has none, add one",
          place()));
    }
  }

  void check_row(const Cells& cells, bool is_first) {
    if (cells.size() != names_.size()) {
      throw InputError(
          "{}: the row has {}, but the header ({}) has {}; the first row must name the columns, "
          "and a cell that holds a separator or a line break must be in quotes",
          place(), counted(std::ssize(cells), "cell"), header_place_, names_.size());
    }
    if (cells.size() == 1) return;
    if (is_first && is_spaced(header_) && is_spaced(cells)) {
      remark(fmt::format("warning: {}: a space follows each separator, and is kept in the cell",
                         place()));
    }
    // Files joined with cat may each bring a byte-order mark.
    if (!has_repeated_header_ && cells[0].ends_with(header_[0]) &&
        std::equal(cells.begin() + 1, cells.end(), header_.begin() + 1)) {
      has_repeated_header_ = true;
      remark(fmt::format("warning: {} repeats the header, and is read as a row", place()));
    }
  }

  static bool is_spaced(const Cells& cells) {
    return std::all_of(cells.begin() + 1, cells.end(),
                       [](const std::string& cell) { return cell.starts_with(' '); });
  }

  // The next row that holds anything; no cells at the end of the file.
  Cells next_row() {
    for (size_t wanted = 1;;) {
      const std::string_view text = input_.peek(wanted);
      if (text.empty()) return {};
      SplitRow row = split_row(text, text.size() < wanted, separator_);
      const bool needs_more = row.end == RowEnd::needs_more;
      row_line_ = input_.line();
      if ((needs_more ? text.size() : row.bytes) > input_limits::row_bytes) {
        throw InputError("{}: the row is larger than the limit of {} MiB; is a quote left open?",
                         place(), input_limits::row_bytes >> 20);
      }
      wanted = needs_more ? std::min(2 * text.size(), input_limits::row_bytes + 1) : 1;
      if (needs_more) continue;
      input_.take(row.bytes);
      if (row.end != RowEnd::whole) fail_in_cell(row.end);
      if (filled_cells(row.cells) > 0) return std::move(row.cells);
    }
  }

  [[noreturn]] void fail_in_cell(RowEnd fault) const {
    std::string cause = "a cell opens with a quote that is never closed";
    if (fault == RowEnd::text_after_quote) {
      cause =
          "a cell goes on after its closing quote; put the whole cell in quotes, and write each "
          "quote inside it twice";
    } else if (fault == RowEnd::too_many_cells) {
      cause = fmt::format("the row has more than the limit of {}",
                          counted(input_limits::columns, "cell"));
    }
    throw InputError("{}, line {}: {}", file_, input_.line(), cause);
  }

  std::string place() const { return fmt::format("{}, line {}", file_, row_line_); }

  TextInput& input_;
  const std::string& file_;
  char separator_ = ',';
  int64_t row_line_ = 1;
  Cells header_;  // As written.
  Cells names_;
  std::string header_place_;
  bool has_repeated_header_ = false;
};

}  // namespace

bool is_named_as_table(const fs::path& path) {
  const std::string extension = format_extension(path);
  return extension == ".csv" || extension == ".tsv";
}

void for_each_table_record(TextInput& input, const Record::Visitor& visit) {
  TableReader(input).visit_rows(visit);
}

}  // namespace lockstep
