#include <algorithm>

#include "json_extents.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/data/text_records.hpp"

namespace lockstep {
namespace {

// {"data": [...]} is the whole file, or the first row of JSON Lines: only what follows it tells.
// One that is longer than this is taken for the whole file.
constexpr size_t longest_undecided_object = size_t{4} << 20;
constexpr size_t bytes_of_a_glance = 256;

std::string glance_without_blanks(TextInput& input, size_t offset) {
  std::string start(input.peek(offset + bytes_of_a_glance).substr(offset, bytes_of_a_glance));
  std::erase_if(start,
                [](char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; });
  return start;
}

// Whether the text begins {"column":{"0": or {"0":{, as a data frame's does.
bool is_keyed_by_row_number(const std::string& start) {
  const size_t first_key_end = start.find('"', 2);
  if (!start.starts_with("{\"") || first_key_end == std::string::npos) return false;
  if (start.compare(first_key_end, 4, R"(":{")") != 0) return false;
  const auto is_number_at = [&](size_t begin) {
    const size_t end = start.find_first_not_of("0123456789", begin);
    return end != std::string::npos && end > begin && start[end] == '"';
  };
  return is_number_at(2) || is_number_at(first_key_end + 4);
}

[[noreturn]] void fail_as_not_json(std::string_view text, const std::string& file) {
  const std::string_view line = text.substr(0, text.find('\n'));
  std::string_view guess;
  if (line.starts_with('<')) {
    guess = ", but it looks like a web page or XML";
  } else if (line.starts_with("```")) {
    guess = ", but it begins with a Markdown fence";
  } else if (line.starts_with('#') || line.starts_with('/')) {
    guess = ", but it begins with a comment";
  } else if (line.find_first_of(",;\t") != std::string_view::npos &&
             line.find('{') == std::string_view::npos) {
    guess = ", but it looks like CSV or TSV; name it .csv or .tsv";
  }
  throw InputError("{}: expected JSON or JSON Lines, which begin with {{ or [{}", file, guess);
}

class JsonRecords {
 public:
  JsonRecords(TextInput& input, const Record::Visitor& visit)
      : input_(input), text_(input), file_(input.name()), visit_(visit) {}

  void read() {
    text_.take_blanks();
    if (text_.at(0) == 0) throw InputError("{}: the file is empty", file_);
    if (text_.at(0) == '{') return read_from_object();
    if (text_.at(0) != '[') fail_as_not_json(input_.peek(), file_);
    read_list("");
    expect_end();
  }

 private:
  void read_from_object() {
    text_.at(bytes_of_a_glance);  // So that the glance reads nothing behind text_'s back.
    const bool is_frame = is_keyed_by_row_number(glance_without_blanks(input_, 0));
    if (!text_.value_end(0, longest_undecided_object)) {
      if (is_frame) fail_as_frame();
      if (const std::optional<size_t> list = find_data_list()) return read_wrapped_list(*list);
    }
    const int64_t line = input_.line();
    const Json first = take_value();
    const bool is_on_one_line = input_.line() == line;
    take_comma();
    if (text_.at(0) != 0) {
      visit_at_line(first, line);
      return is_on_one_line && input_.line() > line ? read_lines() : read_objects();
    }
    if (is_frame) fail_as_frame();
    const auto data = first.find("data");
    if (data == first.end() || !data->is_array()) return visit_at_line(first, line);
    for (size_t i = 0; i < data->size(); ++i) visit_item((*data)[i], "data", i);
  }

  // By lines, so that a row which is cut short is reported where it is.
  void read_lines() {
    for (; text_.at(0) != 0; text_.take_blanks()) {
      const int64_t line = input_.line();
      const int64_t column = input_.column();
      std::string_view row = text_.take_line();
      if (row.size() > input_limits::row_bytes) fail_as_too_large(line);
      row = row.substr(0, row.find_last_not_of(" \t\n") + 1);
      if (row.ends_with("},")) row.remove_suffix(1);
      visit_at_line(parse_json_at(row, file_, line, column), line);
    }
  }

  // As jq prints them.
  void read_objects() {
    for (; text_.at(0) != 0; take_comma()) {
      const int64_t line = input_.line();
      visit_at_line(take_value(), line);
    }
  }

  void read_list(std::string_view name) {
    text_.take(1);
    text_.take_blanks();
    for (size_t index = 0; text_.at(0) != ']'; ++index) {
      if (text_.at(0) == 0) fail_here("the file ends before its list does; is it truncated?");
      visit_item(take_value(), name, index);
      if (!take_comma() && text_.at(0) != ']' && text_.at(0) != 0) fail_here("expected ',' or ']'");
    }
    text_.take(1);
  }

  // Where the list opens, if the object that comes next has one named "data".
  std::optional<size_t> find_data_list() {
    for (size_t offset = 1;; ++offset) {
      const size_t key = text_.after_blanks(offset);
      const std::optional<size_t> key_end = text_.value_end(key, input_limits::row_bytes);
      if (!key_end || text_.at(key) != '"') return std::nullopt;
      const bool is_data = input_.peek().substr(key, *key_end - key) == R"("data")";
      offset = text_.after_blanks(*key_end);
      if (text_.at(offset) != ':') return std::nullopt;
      offset = text_.after_blanks(offset + 1);
      if (is_data && text_.at(offset) == '[') return offset;
      const std::optional<size_t> end = text_.value_end(offset, input_limits::row_bytes);
      if (!end) return std::nullopt;
      offset = text_.after_blanks(*end);
      if (text_.at(offset) != ',') return std::nullopt;
    }
  }

  // The members before and after the list are parsed only to find their faults.
  void read_wrapped_list(size_t list) {
    parse_json_at(std::string(input_.peek().substr(0, list)) + "0}", file_, input_.line(),
                  input_.column());
    text_.take(list);
    read_list("data");
    const std::string opening = R"({"":[])";
    const size_t end = end_of_value(1);
    const Json rest = parse_json_at(opening + std::string(input_.peek().substr(0, end)), file_,
                                    input_.line(), input_.column() - std::ssize(opening));
    if (rest.contains("data")) throw InputError("{}: it has \"data\" twice", file_);
    text_.take(end);
    expect_end();
  }

  size_t end_of_value(size_t depth) {
    const std::optional<size_t> end = text_.value_end(0, input_limits::row_bytes, depth);
    if (!end) fail_as_too_large(input_.line());
    return *end;
  }

  Json take_value() {
    const int64_t line = input_.line();
    const int64_t column = input_.column();
    return parse_json_at(text_.take(end_of_value(0)), file_, line, column);
  }

  // With the blanks around it. False if there is none.
  bool take_comma() {
    text_.take_blanks();
    if (text_.at(0) != ',') return false;
    text_.take(1);
    text_.take_blanks();
    return true;
  }

  void expect_end() {
    text_.take_blanks();
    if (text_.at(0) != 0) fail_here("the list of rows has ended, and the file goes on");
  }

  void visit_at_line(const Json& value, int64_t line) const {
    visit_(Record(value, fmt::format("{}, line {}", file_, line)));
  }

  void visit_item(const Json& value, std::string_view list, size_t index) const {
    visit_(Record(value, fmt::format("{}, {}[{}]", file_, list, index)));
  }

  [[noreturn]] void fail_here(std::string_view cause) const {
    throw InputError("{}, line {}, column {}: not valid JSON: {}", file_, input_.line(),
                     input_.column(), cause);
  }

  [[noreturn]] void fail_as_too_large(int64_t line) const {
    throw InputError(
        "{}, line {}: the row is larger than the limit of {} MiB; is a bracket left open, or are "
        "the rows under another name than \"data\"?",
        file_, line, input_limits::row_bytes >> 20);
  }

  [[noreturn]] void fail_as_frame() const {
    throw InputError(
        "{}: the values are keyed by row number, as pandas writes them by default; save it with "
        "to_json(orient=\"records\", lines=True)",
        file_);
  }

  TextInput& input_;
  JsonExtents text_;
  const std::string& file_;
  const Record::Visitor& visit_;
};

}  // namespace

bool opens_json_rows(TextInput& input) {
  const size_t first = JsonExtents(input).after_blanks(0);
  const std::string start = glance_without_blanks(input, first);
  return start.starts_with("{\"") || start.starts_with("[{\"");
}

void for_each_json_record(TextInput& input, const Record::Visitor& visit) {
  JsonRecords(input, visit).read();
}

}  // namespace lockstep
