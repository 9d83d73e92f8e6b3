// Explains and verifies what a run has written, without MPI.
#pragma once

#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

struct Inspection {
  std::string report;
  std::vector<std::string> problems;  // Empty if nothing is damaged.
};

// `path` is a checkpoint, an output folder, or one .h5 or .safetensors file.
Inspection inspect(const fs::path& path, bool list_tensors);

}  // namespace lockstep
