// Finds a data set's splits in a folder or the Hugging Face cache, or downloads them into that
// cache.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lockstep/data/hub.hpp"

namespace lockstep {

struct LocatedDataset {
  std::vector<std::string> splits;  // The names of all that it has.
  // Of each wanted split that it has: what for_each_record takes, or the folder of its images.
  std::map<std::string, std::string> sources;
  bool has_image_folders = false;
};

// Only the files of the `wanted` splits are downloaded. Call it on one rank only.
LocatedDataset locate_dataset(const DatasetOptions& dataset, const std::vector<std::string>& wanted,
                              const HubOptions& options, Log& log);

// The flags of `lockstep download` that name it.
std::string flags_of_dataset(const DatasetOptions& dataset);

}  // namespace lockstep
