// Bounds a sweep's use of the disk.
#pragma once

#include "lockstep/sweep/trial.hpp"
#include "sweep_plan.hpp"

namespace lockstep {

// Whether a run's folder has a checkpoint or a final model.
bool holds_weights(const fs::path& folder);

// Removes the checkpoints and final models of ended trials beyond the best --keep_trials, and says
// whether there were any. Logs, results and trackers' files, artifacts among them, stay.
bool remove_surplus_weights(const SweepPlan& plan, std::span<Trial> trials, Log& log);

}  // namespace lockstep
