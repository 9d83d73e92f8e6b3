#include "lockstep/base/json.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// Python's json module writes NaN and Infinity, which are not JSON.
std::string with_null_for_non_finite(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (in_string && rest.size() > 1 && rest[0] == '\\') {
      result += text[i++];
    } else if (rest[0] == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      size_t length = 0;
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (rest.starts_with(word)) length = word.size();
      }
      if (length > 0) {
        result += "null";
        i += length - 1;
        continue;
      }
    }
    result += text[i];
  }
  return result;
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
  std::string mended;
  try {
    try {
      return parse(text);
    } catch (const Json::parse_error&) {
      mended = with_null_for_non_finite(text);
      return parse(mended);
    }
  } catch (const Json::parse_error& error) {
    const std::string_view before = std::string_view(mended).substr(0, error.byte - 1);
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
