// Reads flags as transformers' HfArgumentParser does, after an optional file of them.
#pragma once

#include <string>
#include <vector>

#include "option_table.hpp"

namespace lockstep {

// Adds a note where a value from the file is overridden.
Given read_arguments(const std::vector<std::string>& arguments, const OptionTable& table,
                     std::vector<std::string>& notes);

}  // namespace lockstep
