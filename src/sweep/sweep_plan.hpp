// A sweep as it is decided before any trial runs. It is the same on every rank.
#pragma once

#include "lockstep/base/progress.hpp"
#include "lockstep/sweep/trial_flags.hpp"
#include "lockstep/train/rehearsal.hpp"

namespace lockstep {

struct SweepPlan {
  // Local. Checks the file and the flags.
  SweepPlan(const std::vector<std::string>& arguments, int ranks);
  SweepPlan(const SweepPlan&) = delete;
  SweepPlan& operator=(const SweepPlan&) = delete;

  // Collective. Checks the model, the data and the metric, and settles the metric's name. Its
  // settings are those that make two commands the same sweep.
  Rehearsal rehearse_trial(const RunContext& context);

  Stopwatch clock;  // For --max_time.
  SweepOptions options;
  SweepFile file;
  TrialFlags flags;
  fs::path folder;
  std::string name;
  int64_t most_trials = 0;
  double start_up_seconds = 0;  // That the rehearsal took.
};

}  // namespace lockstep
