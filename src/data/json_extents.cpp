#include "json_extents.hpp"

#include "lockstep/base/input_limits.hpp"

namespace lockstep {
namespace {

bool is_json_blank(char letter) { return letter == ' ' || letter == '\n' || letter == '\t'; }

}  // namespace

std::string_view JsonExtents::take(size_t bytes) {
  text_ = {};
  return input_.take(bytes);
}

std::string_view JsonExtents::take_line() {
  text_ = {};
  return input_.take_line();
}

void JsonExtents::take_blanks() {
  while (const size_t end = after_blanks(0)) take(end);
}

size_t JsonExtents::after_blanks(size_t offset) {
  while (offset <= input_limits::row_bytes) {
    const size_t next = is_json_blank(at(offset)) ? offset + 1 : after_comment(offset);
    if (next == offset) break;
    offset = next;
  }
  return offset;
}

// `offset` itself if no comment begins there, or one that does not end.
size_t JsonExtents::after_comment(size_t offset) {
  if (at(offset) != '/' || (at(offset + 1) != '/' && at(offset + 1) != '*')) return offset;
  const bool is_block = at(offset + 1) == '*';
  for (size_t end = offset + 2; end <= input_limits::row_bytes; ++end) {
    if (at(end) == 0) return is_block ? offset : end;
    if (!is_block && at(end) == '\n') return end;
    if (is_block && at(end) == '*' && at(end + 1) == '/') return end + 2;
  }
  return offset;
}

// The closing quote, or else the line feed, limit or end of the file that comes first.
size_t JsonExtents::string_stop(size_t offset, size_t limit) {
  for (++offset; offset <= limit;) {
    const char letter = at(offset);
    if (letter == '"' || letter == '\n' || letter == 0) break;
    offset += letter == '\\' && at(offset + 1) != 0 ? 2 : 1;
  }
  return offset;
}

std::optional<size_t> JsonExtents::value_end(size_t offset, size_t limit, size_t depth) {
  for (const size_t begin = offset; offset <= limit; ++offset) {
    const char letter = at(offset);
    const bool closes = letter == '}' || letter == ']';
    const bool parts = closes || letter == ',' || letter == '/' || is_json_blank(letter);
    if (letter == 0 || (depth == 0 && parts && offset > begin)) return offset;
    if (letter == '"') {
      offset = string_stop(offset, limit);
      if (offset <= limit && (depth == 0 || at(offset) != '"')) return offset + 1;
    } else if (letter == '/') {
      const size_t end = after_comment(offset);
      if (end == offset) return offset + 1;
      offset = end - 1;
    } else if (letter == '{' || letter == '[') {
      if (++depth > input_limits::json_depth) return offset + 1;
    } else if (closes) {
      if (depth <= 1) return offset + 1;
      --depth;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
