// What a file's bytes are, where they are not plain UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// What to say of the archive or binary format that begins so: "a Git LFS pointer; run ...".
// Empty if it is none that is known.
std::string_view non_text_format(std::string_view start);

// "UTF-16LE", "UTF-32BE" and so on, by a byte-order mark or the zeros in ASCII; otherwise null.
const char* wide_encoding(std::string_view start);

// `bytes` read as Windows-1252. Nothing if they are valid UTF-8 as they are, or are neither.
std::optional<std::string> from_windows_1252(std::string_view bytes);

}  // namespace lockstep
