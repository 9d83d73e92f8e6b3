// The words after "sweep".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

struct SweepOptions {
  std::string file;
  std::optional<int64_t> count;  // Of the whole sweep, with the trials of its earlier starts.
  int ranks_per_trial = 1;
  std::optional<int64_t> keep_trials;  // So many of the best keep their weights.
  int64_t search_seed = 0;
  std::vector<std::string> train_arguments;  // Not yet checked.
};

// `ranks` are the world's.
SweepOptions parse_sweep_options(std::vector<std::string> arguments, int ranks);

std::string sweep_help();

}  // namespace lockstep
