// The words after "sweep", and what a sweep needs to know of train's flags.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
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

// The option of `train` that has this name, alias or common name. It takes no abbreviations.
std::optional<std::string> train_option_named(const std::string& name);
// "; did you mean ...?" for a name that is none, or nothing.
std::string train_option_hint(const std::string& name);

// Train's words without these options and their values, however they are spelled.
std::vector<std::string> without_train_options(const std::vector<std::string>& arguments,
                                               const std::set<std::string>& options);
// The options whose values are never shown.
std::set<std::string> secret_train_options();

}  // namespace lockstep
