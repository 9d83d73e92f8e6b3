// Paths as users write them.
#pragma once

#include <string>

#include "lockstep/base/files.hpp"

namespace lockstep {

// Never throws: false also where the path cannot be looked at, or is a link to nothing.
bool is_there(const fs::path& path);

// Job scripts and config files often hold a leading "~" that no shell has expanded.
std::string expand_home(const std::string& path);

}  // namespace lockstep
