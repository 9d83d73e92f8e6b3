#include "python_literal.hpp"

#include <fmt/core.h>

#include <charconv>

namespace lockstep {
namespace {

bool take_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// After a backslash.
std::string take_python_escape(std::string_view& text) {
  if (take_start(text, "'")) return "'";
  if (take_start(text, "x")) return "\\u00";
  if (uint32_t code = 0; text.starts_with('U') && text.size() > 8 &&
                         std::from_chars(&text[1], &text[1] + 8, code, 16).ptr == &text[1] + 8) {
    text.remove_prefix(9);
    return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
  }
  const std::string_view letter = text.substr(0, 1);
  text.remove_prefix(letter.size());
  return fmt::format("\\{}", letter);
}

// After the opening quote.
void take_python_string(std::string_view& text, char quote, std::string& json) {
  json += '"';
  while (!text.empty()) {
    const char letter = text[0];
    text.remove_prefix(1);
    if (letter == quote) {
      json += '"';
      return;
    }
    if (letter == '"') json += '\\';
    json += letter == '\\' ? take_python_escape(text) : std::string(1, letter);
  }
}

}  // namespace

std::string python_literal_as_json(std::string_view literal) {
  std::string json;
  while (!literal.empty()) {
    if (take_start(literal, "array(") || take_start(literal, ")")) continue;
    if (take_start(literal, "dtype=")) {
      json.resize(json.find_last_not_of(", \n") + 1);
      literal.remove_prefix(std::min(literal.size(), literal.find(')')));
      continue;
    }
    const char letter = literal[0];
    literal.remove_prefix(1);
    if (letter == '\'' || letter == '"') {
      take_python_string(literal, letter, json);
    } else {
      json += letter;
    }
  }
  return json;
}

}  // namespace lockstep
