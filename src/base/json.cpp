#include "lockstep/base/json.hpp"

#include <algorithm>
#include <vector>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// Copying or printing a value recurses once for each level.
constexpr int64_t deepest_nesting = 500;

// Calls `visit` with the position of each character that is outside strings and comments.
template <class Visit>
void scan_structure(std::string_view text, Visit visit) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (text[i] == '/' && text.substr(i).starts_with("//")) {
      i = std::min(text.find_first_of("\r\n", i), text.size());
    } else if (text[i] == '/' && text.substr(i).starts_with("/*")) {
      i = std::min(text.find("*/", i + 2), text.size()) + 1;
    } else {
      visit(i);
    }
  }
}

bool is_nested_too_deeply(std::string_view text) {
  int64_t depth = 0;
  int64_t deepest = 0;
  scan_structure(text, [&](size_t i) {
    if (text[i] == '[' || text[i] == '{') deepest = std::max(deepest, ++depth);
    if (text[i] == ']' || text[i] == '}') --depth;
  });
  return deepest > deepest_nesting;
}

// Python's json module writes NaN and Infinity, which are not JSON. The stand-ins are as long as
// the words, except for NaN, whose positions in the result are noted in `longer_at`.
std::string with_null_for_non_finite(std::string_view text, std::vector<size_t>& longer_at) {
  std::string result;
  size_t copied = 0;
  scan_structure(text, [&](size_t i) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (i < copied || !text.substr(i).starts_with(word)) continue;
      result += text.substr(copied, i - copied);
      if (word == "NaN") longer_at.push_back(result.size());
      result += fmt::format("{:<{}}", "null", word.size());
      copied = i + word.size();
    }
  });
  return result.append(text.substr(copied));
}

// The library's message without its prefix, and without the text that it read: that may be a token.
std::string cause_of(const Json::exception& error) {
  std::string cause = error.what();
  if (const size_t dash = cause.find(" - "); dash != std::string::npos) cause.erase(0, dash + 3);
  return cause.substr(0, cause.find("; last read"));
}

Json parse(std::string_view text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin, int64_t first_line) {
  if (is_nested_too_deeply(text)) {
    throw InputError("{}: values are nested more than {} deep", origin, deepest_nesting);
  }
  std::vector<size_t> longer_at;
  try {
    try {
      return parse(text);
    } catch (const Json::parse_error&) {
      return parse(with_null_for_non_finite(text, longer_at));
    }
  } catch (const Json::parse_error& error) {
    const size_t fault = error.byte - 1;
    const auto added = std::ranges::lower_bound(longer_at, fault) - longer_at.begin();
    const std::string_view before = text.substr(0, fault - added);
    throw InputError("{}, line {}, column {}: not valid JSON: {}", origin,
                     first_line + std::ranges::count(before, '\n'),
                     before.size() - (before.rfind('\n') + 1) + 1, cause_of(error));
  } catch (const Json::exception& error) {
    throw InputError("{}: not valid JSON: {}", origin, cause_of(error));
  }
}

Json read_json(const fs::path& path) { return parse_json(read_file(path), path.string()); }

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
