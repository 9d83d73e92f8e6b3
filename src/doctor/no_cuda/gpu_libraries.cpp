#include "../libraries.hpp"

namespace lockstep {

std::string gpu_library_versions() { return "no CUDA"; }

}  // namespace lockstep
