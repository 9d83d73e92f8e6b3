// Numbers and lists as a message shows them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lockstep {

std::string format_count(int64_t count);                   // 124,056,578
std::string format_bytes(int64_t bytes);                   // 473.2 MiB
std::string format_duration(double seconds);               // 4:05, 1:02:03
std::string format_shape(std::span<const int64_t> shape);  // [768, 2]

// "1 rank", "4,000 rows".
std::string counted(int64_t count, std::string_view noun);

// "a, b, c"; past `most` items, "a, b and 7 more".
std::string join(std::span<const std::string> items, size_t most = SIZE_MAX);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest_spelling(std::string_view word,
                                            std::span<const std::string> candidates);

}  // namespace lockstep
