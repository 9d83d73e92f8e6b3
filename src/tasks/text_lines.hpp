// The lines of a text, as OpenNMT counts them: only a line feed ends one.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace lockstep {

// Takes the first line off `text`, and returns it without its line feed.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

inline std::vector<std::string_view> all_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(take_line(text));
  return lines;
}

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace lockstep
