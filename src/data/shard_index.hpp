// The index that says which file of a sharded model holds each tensor.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

// Each shard's file name, with its tensors. A name never leads out of the index's folder.
std::map<std::string, std::vector<std::string>> read_shard_index(const fs::path& path);

// `open` returns the names of a shard's tensors, which have to include those that the index
// promises.
void for_each_shard(const fs::path& index,
                    const std::function<std::set<std::string>(const fs::path&)>& open);

}  // namespace lockstep
