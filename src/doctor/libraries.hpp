// The versions of the libraries that this process runs with.
#pragma once

#include <string>

namespace lockstep {

std::string library_versions();
// Only for a rank that uses a GPU.
std::string gpu_library_versions();

}  // namespace lockstep
