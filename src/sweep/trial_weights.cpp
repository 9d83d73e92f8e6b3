#include "trial_weights.hpp"

#include <algorithm>

#include "lockstep/checkpoint/folders.hpp"

namespace lockstep {
namespace {

bool is_weights(const fs::path& entry) {
  return name_matches(entry, "checkpoint-[0-9]*") || name_matches(entry, "*.safetensors");
}

}  // namespace

bool holds_weights(const fs::path& folder) {
  return std::ranges::any_of(entries_of(folder), is_weights);
}

bool remove_surplus_weights(const SweepPlan& plan, std::span<Trial> trials, Log& log) {
  if (!plan.options.keep_trials) return false;
  int64_t kept = 0;
  bool has_removed = false;
  for (const Trial* place : ranked(trials, plan.file.metric)) {
    Trial& trial = trials[place - trials.data()];
    if (trial.is_pending() || trial.weights_removed || trial.state == TrialState::skipped) continue;
    if (++kept <= *plan.options.keep_trials) continue;
    try {
      for (const fs::path& entry : entries_of(plan.folder / trial.name)) {
        if (is_weights(entry)) remove_tree(entry);
      }
      trial.weights_removed = has_removed = true;
      log.info("removed the weights of {} (--keep_trials {})", trial.name,
               *plan.options.keep_trials);
    } catch (const Error& error) {
      log.warn("{}", error.what());
    }
  }
  return has_removed;
}

}  // namespace lockstep
