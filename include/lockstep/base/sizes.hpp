// Amounts of memory and disk, as users write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep {

// "500MB", "1.5 gib" or "4096", in bytes. Absent for anything else, and for a negative size.
std::optional<int64_t> parse_bytes(std::string_view text);

}  // namespace lockstep
