#include "lockstep/text/text_rows.hpp"

#include <istream>
#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/text_input.hpp"

namespace lockstep {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t") == line.npos; }

bool opens_object(std::string_view line) {
  const size_t brace = line.find_first_not_of(" \t");
  if (brace == line.npos || line[brace] != '{') return false;
  const size_t next = line.find_first_not_of(" \t", brace + 1);
  return next == line.npos || line[next] == '"';
}

TextFormat format_of_name(const std::string& name) {
  const std::string extension = format_extension(name);
  if (extension == ".txt") return TextFormat::lines;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") {
    return TextFormat::json_lines;
  }
  return TextFormat::automatic;
}

class RowReader {
 public:
  RowReader(const std::string& name, TextFormat format, Log& log,
            const std::function<void(const TextRow&)>& take)
      : name_(name), format_(format), log_(log), take_(take) {}

  void read(std::string_view line) {
    ++number_;
    // Files joined with cat keep the mark of each.
    if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    if (number_ == 1 && line.find('\0') != line.npos) fail("this is binary, not text");
    if (format_ == TextFormat::automatic) {
      if (is_blank(line)) {
        undecided_.emplace_back(line);
        return;
      }
      decide(opens_object(line) ? TextFormat::json_lines : TextFormat::lines);
    }
    if (format_ == TextFormat::json_lines && is_blank(line)) return;
    const TextRow row =
        format_ == TextFormat::lines ? TextRow{.text = std::string(line)} : parse_row(line);
    at_this_line([&] { take_(row); });
  }

  void finish() {
    if (number_ == 0) log_.warn("{} is empty", name_);
    if (format_ == TextFormat::automatic) decide(TextFormat::lines);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError("{}, line {}: {}", name_, number_, cause);
  }

  void at_this_line(const std::function<void()>& action) const {
    try {
      action();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  void decide(TextFormat format) {
    format_ = format;
    if (format != TextFormat::lines) return;
    for (const std::string& line : undecided_) take_({.text = line});
  }

  Json parse_line(std::string_view line) const {
    try {
      return parse_json(line, name_, number_);
    } catch (const InputError& error) {
      throw InputError(
          "{}. JSON Lines has one whole object on each line; for plain text, pass "
          "--format lines",
          error.what());
    }
  }

  TextRow parse_row(std::string_view line) {
    const Json object = parse_line(line);
    if (!object.is_object() || !object.contains("text")) {
      fail(R"(expected an object with the key "text", such as {"text": "a", "text_pair": "b"})");
    }
    TextRow row;
    for (const auto& [key, value] : object.items()) {
      if (key != "text" && key != "text_pair") {
        if (unused_keys_.insert(key).second) {
          log_.warn(R"({}, line {}: "{}" is not used; the keys read are "text" and "text_pair")",
                    name_, number_, key);
        }
      } else if (value.is_string()) {
        (key == "text" ? row.text : row.text_pair.emplace()) = value.get<std::string>();
      } else if (key == "text" || !value.is_null()) {
        fail(fmt::format(R"("{}" must be a string, but is {})", key, value.type_name()));
      }
    }
    return row;
  }

  const std::string& name_;
  TextFormat format_;
  Log& log_;
  const std::function<void(const TextRow&)>& take_;
  int64_t number_ = 0;
  std::vector<std::string> undecided_;  // Blank lines that came before the format was known.
  std::set<std::string> unused_keys_;
};

}  // namespace

void read_text_rows(std::istream& input, const std::string& name, TextFormat format, Log& log,
                    const std::function<void(const TextRow&)>& take) {
  RowReader reader(name, format == TextFormat::automatic ? format_of_name(name) : format, log,
                   take);
  // Never waits for more than a line, so that whoever types one gets its answer.
  const auto read_bytes = [&](std::span<char> into) {
    size_t count = input.readsome(into.data(), std::ssize(into));
    if (count > 0) return count;
    while (count < into.size() && input.get(into[count])) {
      if (into[count++] == '\n') break;
    }
    if (input.bad()) throw InputError("cannot read {}: {}", name, system_message());
    return count;
  };
  TextInput text(ByteInput(name, read_bytes), {.allow_zero_bytes = true});
  for (std::string_view line; !(line = text.take_line()).empty();) {
    reader.read(line.substr(0, line.find('\n')));
  }
  reader.finish();
}

}  // namespace lockstep
