// Reads flags as transformers' HfArgumentParser does, after an optional file of them.
#pragma once

#include <string>
#include <vector>

#include "option_table.hpp"

namespace lockstep {

// A negative number is none.
bool is_flag(std::string_view word);

// Removes a flag that a command adds to train's, and gives its last value.
std::optional<int64_t> take_integer_flag(std::vector<std::string>& arguments,
                                         const std::string& name, Bounds bounds);

// Adds a note where a value from the file is overridden.
Given read_arguments(const std::vector<std::string>& arguments, const OptionTable& table,
                     std::vector<std::string>& notes);
// The same, where the file has been read.
Given read_arguments(std::vector<Setting> from_file, const std::vector<std::string>& flags,
                     const OptionTable& table, std::vector<std::string>& notes);

}  // namespace lockstep
