// Environment variables. One that is empty counts as unset.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

std::string environment_text(const char* name);
std::optional<int64_t> environment_number(const char* name);

// Absent unless all of `text` is a whole number that is not negative.
std::optional<int64_t> parse_natural(std::string_view text);

}  // namespace lockstep
