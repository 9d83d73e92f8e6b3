// The configs that a data set declares in the YAML at the top of its README.md.
#pragma once

#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

struct SplitPatterns {
  std::string name;
  std::vector<std::string> patterns;
};

struct DatasetConfig {
  std::string name;
  bool is_default = false;
  std::string data_dir;                     // The patterns are relative to it.
  std::vector<SplitPatterns> splits;        // Empty for the usual patterns.
  std::vector<std::string> other_settings;  // Such as a CSV's "sep".
};

// From a README.md, or from a file that is all YAML. None if it declares none.
std::vector<DatasetConfig> read_dataset_configs(const fs::path& card);

}  // namespace lockstep
