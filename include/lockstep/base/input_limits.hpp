// How large and how deep a user's file may be. docs/data.md lists these with the other limits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::input_limits {

inline constexpr size_t line_bytes = size_t{256} << 20;  // text8 is one line of 100 MB.
inline constexpr size_t row_bytes = size_t{64} << 20;
inline constexpr size_t columns = 100'000;
inline constexpr size_t json_file_bytes = size_t{256} << 20;  // A tokenizer.json has up to 35 MB.
inline constexpr size_t flag_file_bytes = size_t{1} << 20;
inline constexpr size_t template_bytes = size_t{1} << 20;
inline constexpr size_t json_depth = 500;  // Copying or printing a value recurses for each level.

// Text shrinks by a factor of 3 to 20, and a run of one byte by 1,030.
inline constexpr int64_t gzip_ratio = 500;
inline constexpr int64_t gzip_bytes_at_any_ratio = int64_t{64} << 20;

}  // namespace lockstep::input_limits
