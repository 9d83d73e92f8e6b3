// What a sweep remembers of one trial.
#pragma once

#include <optional>

#include "lockstep/sweep/sweep_file.hpp"

namespace lockstep {

enum class TrialState : uint8_t {
  running,
  interrupted,  // It goes on from its checkpoints.
  failed,       // For a cause that may pass, so it is tried again when the sweep is run again.
  finished,
  stopped_early,
  diverged,
  skipped,  // Its point of the grid is no valid set of flags.
};

std::string_view name_of(TrialState state);

struct Trial {
  std::string name;  // Of its folder.
  TrialState state = TrialState::running;
  SweepPoint point;
  JsonValues values;
  std::vector<double> reports;  // Of the metric, during training.
  std::optional<double> score;  // Of the model that it left.
  double seconds = 0;
  std::string note;
  bool weights_removed = false;
  // Of a failed one: it had bad input or too little memory, which other values may not have.
  bool failed_by_its_values = false;

  bool is_pending() const {
    return state == TrialState::running || state == TrialState::interrupted;
  }
};

// Best first, then those without a score. Of equals, the earlier comes first.
std::vector<const Trial*> ranked(std::span<const Trial> trials, const SweepMetric& metric);

}  // namespace lockstep
