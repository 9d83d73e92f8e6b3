#include "lockstep/base/json.hpp"

#include <algorithm>
#include <vector>

#include "json_builder.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/base/text_input.hpp"

namespace lockstep {
namespace {

// The length of the comment that `text` begins with; 0 for none, and for one that is never closed.
size_t comment_bytes(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find_first_of("\r\n"), text.size());
  const size_t close = text.starts_with("/*") ? text.find("*/", 2) : text.npos;
  return close == text.npos ? 0 : close + 2;
}

// Where the closing quote is, of the string that opens at `at`.
size_t closing_quote(std::string_view text, size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return at;
}

[[noreturn]] void fail_as_too_deep(std::string_view place) {
  throw InputError("{}: values are nested more than {} deep", place, input_limits::json_depth);
}

// Python's json module writes NaN and Infinity, which are not JSON. The stand-ins are as long as
// the words, except for NaN, whose positions in the result are noted in `longer_at`.
std::string with_null_for_non_finite(std::string_view text, std::vector<size_t>& longer_at) {
  std::string result;
  size_t copied = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') at = closing_quote(text, at);
    if (at < copied || at >= text.size()) continue;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!text.substr(at).starts_with(word)) continue;
      result += text.substr(copied, at - copied);
      if (word == "NaN") longer_at.push_back(result.size());
      result += fmt::format("{:<{}}", "null", word.size());
      copied = at + word.size();
    }
  }
  return result.append(text.substr(copied));
}

bool build_from(std::string_view text, JsonBuilder& builder) {
  return Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                         /*ignore_comments=*/true);
}

}  // namespace

void make_standard_json(std::string& text, std::string_view origin) {
  size_t depth = 0;
  size_t comma = text.npos;  // The last one, if it follows a value and nothing has followed it.
  char previous = ',';
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t') continue;
    if (letter == '/') {
      const size_t end = at + comment_bytes(std::string_view(text).substr(at));
      if (end == at) return;  // It is not JSON, and the parser will say so here.
      for (; at < end; ++at) text[at] = text[at] == '\n' || text[at] == '\r' ? text[at] : ' ';
      --at;
      continue;
    }
    if (letter == '"') at = closing_quote(text, at);
    if ((letter == '[' || letter == '{') && ++depth > input_limits::json_depth) {
      fail_as_too_deep(origin);
    }
    if (letter == ']' || letter == '}') {
      depth -= depth > 0 ? 1 : 0;
      if (comma != text.npos) text[comma] = ' ';
    }
    const bool trails = letter == ',' && std::string_view("[{,:").find(previous) == text.npos;
    comma = trails ? at : text.npos;
    previous = letter;
  }
}

Json parse_json_at(std::string_view text, std::string_view origin, int64_t line, int64_t column) {
  if (JsonBuilder builder; build_from(text, builder)) return builder.take_value();
  std::string standard(text);
  make_standard_json(standard, fmt::format("{}, line {}", origin, line));
  std::vector<size_t> longer_at;
  JsonBuilder builder;
  if (build_from(with_null_for_non_finite(standard, longer_at), builder)) {
    return builder.take_value();
  }
  if (builder.is_too_deep()) fail_as_too_deep(origin);
  const size_t fault = builder.fault_offset();
  const auto added = std::ranges::lower_bound(longer_at, fault) - longer_at.begin();
  const std::string_view before = text.substr(0, fault - added);
  const size_t feed = before.rfind('\n');
  throw InputError(
      "{}, line {}, column {}: not valid JSON: {}", origin, line + std::ranges::count(before, '\n'),
      feed == before.npos ? column + before.size() : before.size() - feed, builder.fault());
}

Json parse_json(std::string_view text, std::string_view origin, int64_t first_line) {
  return parse_json_at(text, origin, first_line, 1);
}

std::string read_standard_json(const fs::path& path) {
  std::string text = read_text(path, input_limits::json_file_bytes);
  make_standard_json(text, path.string());
  return text;
}

std::string read_model_file(const fs::path& path) {
  if (path.extension() == ".json") return read_standard_json(path);
  if (path.extension() == ".jinja") return read_text(path, input_limits::template_bytes);
  return read_file(path);
}

Json read_json(const fs::path& path) {
  return parse_json(TextInput(path).take_rest(input_limits::json_file_bytes), path.string());
}

Json read_json_object(const fs::path& path) {
  Json value = read_json(path);
  if (!value.is_object()) {
    throw InputError("{}: expected a JSON object, but found {}", path.string(), value.type_name());
  }
  return value;
}

void write_json(const fs::path& path, const Json& value, int indent) {
  write_file(path, value.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace lockstep
