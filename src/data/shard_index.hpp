// The index that says which file of a sharded model holds each tensor.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

// Each shard's file name, with its tensors. A name never leads out of the index's folder.
std::map<std::string, std::vector<std::string>> read_shard_index(const fs::path& path);

}  // namespace lockstep
