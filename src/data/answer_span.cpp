#include "answer_span.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace lockstep {
namespace {

constexpr int64_t longest_quote = 60;

// One position in a text, in each of the units that annotation programs count in.
struct Position {
  int64_t bytes = 0;
  int64_t code_points = 0;
  int64_t utf16_units = 0;

  void step(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[bytes]);
    const int length = 1 + int{lead >= 0xC0} + int{lead >= 0xE0} + int{lead >= 0xF0};
    bytes += length;
    code_points += 1;
    utf16_units += length == 4 ? 2 : 1;
  }
};

// Stops at the end of a text that is shorter.
Position seek(std::string_view text, int64_t code_points) {
  Position at;
  while (at.code_points < code_points && at.bytes < std::ssize(text)) at.step(text);
  return at;
}

std::string quote(std::string_view text) {
  const int64_t shown = seek(text, longest_quote).bytes;
  return fmt::format("\"{}{}\"", text.substr(0, shown), shown < std::ssize(text) ? "..." : "");
}

}  // namespace

std::optional<std::string> find_span_fault(std::string_view context, const Answer& answer) {
  const auto begins_at = [&](Position at) {
    return context.substr(at.bytes).starts_with(answer.text);
  };
  const Position stated = seek(context, answer.start);
  if (stated.code_points == answer.start && begins_at(stated)) return std::nullopt;

  const auto misplaced = [&](int64_t start, std::string_view cause) {
    return fmt::format("answer_start is {}, but {} begins at {}{}", answer.start,
                       quote(answer.text), start, cause);
  };
  const auto distance = [&](int64_t start) { return std::abs(start - stated.code_points); };
  std::optional<int64_t> nearest;
  for (Position at; at.bytes < std::ssize(context); at.step(context)) {
    if (!begins_at(at)) continue;
    if (at.bytes == answer.start) {
      return misplaced(at.code_points, "; it seems to count bytes, and must count code points");
    }
    if (at.utf16_units == answer.start) {
      return misplaced(at.code_points,
                       "; it seems to count UTF-16 units, and must count code points");
    }
    if (!nearest || distance(at.code_points) < distance(*nearest)) nearest = at.code_points;
  }
  if (nearest) return misplaced(*nearest, "");

  std::string absent = fmt::format("the answer {} is not in the context", quote(answer.text));
  const std::string_view rest = context.substr(stated.bytes);
  if (answer.start < 0 || rest.empty()) return absent;
  const int64_t length = seek(answer.text, std::ssize(answer.text)).code_points;
  return fmt::format("{}, which has {} at {}", absent,
                     quote(rest.substr(0, seek(rest, length).bytes)), answer.start);
}

}  // namespace lockstep
