// Turns a trial's values into the words of a `lockstep train` command.
#pragma once

#include "lockstep/base/files.hpp"
#include "lockstep/config/sweep_options.hpp"
#include "lockstep/config/train_flag_names.hpp"
#include "lockstep/config/train_options.hpp"
#include "lockstep/sweep/sweep_file.hpp"

namespace lockstep {

class TrialFlags {
 public:
  // Tries the values of every parameter. One InputError names all parameters that are not flags;
  // another a value that no trial could take, or a parameter that changes nothing.
  TrialFlags(const SweepFile& file, const SweepOptions& options);

  // Those of one valid trial, the same on every start. Its output folder is the sweep's.
  const TrainOptions& example() const { return example_; }
  // Those that hold for every trial.
  const std::vector<std::string>& notes() const { return notes_; }
  // Throws if a parameter is a flag that only other tasks read.
  void require_effect_in(const std::string& task) const;

  // Why `train` would refuse these values together; empty if it would not.
  std::string fault_of(const JsonValues& values) const;
  TrainOptions options_of(const JsonValues& values, const std::string& trial_name) const;
  // For a shell, and without secrets.
  std::string command_of(const JsonValues& values, const fs::path& output_dir) const;

 private:
  struct Target {
    std::string option;
    std::string flag;  // As a trial's command spells the option.
    std::string key;   // Within the option's value, as in config_overrides.hidden_act.
  };

  void find_targets();
  void try_values();
  bool is_fault_of_a_parameter(std::string_view message) const;
  std::string output_word(const fs::path& folder) const;
  std::vector<std::string> words_of(const JsonValues& values) const;
  TrainOptions parse(const std::vector<std::string>& words) const;

  const SweepFile& file_;
  int ranks_;
  std::vector<std::string> fixed_words_;
  TrainFlagNames names_;
  std::map<std::string, Target> targets_;  // By parameter.
  TrainOptions example_;
  std::vector<std::string> notes_;
};

}  // namespace lockstep
