// Checks that an answer stands in its context where its row says.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lockstep/data/squad.hpp"

namespace lockstep {

// What is wrong with the answer's start, if anything, and the likely cause. Both texts are UTF-8.
std::optional<std::string> find_span_fault(std::string_view context, const Answer& answer);

}  // namespace lockstep
