// The patterns by which the `datasets` library assigns a data set's files to its splits.
#pragma once

#include <string>
#include <vector>

#include "dataset_card.hpp"

namespace lockstep {

// Those of `files` that match, in their order. `**` stands for any number of folders. What is
// hidden, or in a folder such as __MACOSX, matches only if the pattern spells that out.
std::vector<std::string> files_matching(const std::string& pattern,
                                        const std::vector<std::string>& files);

// For a data set that declares none: by shards' names, or else by words such as "dev" in the names
// of folders, or else of files, or else everything is "train".
std::vector<SplitPatterns> usual_split_patterns(const std::vector<std::string>& files);

}  // namespace lockstep
