// Reads and checks a run's model and data, without taking memory for it or writing anything.
#pragma once

#include "lockstep/train/run_state.hpp"
#include "lockstep/train/session.hpp"

namespace lockstep {

struct Rehearsal {
  std::string task;
  std::string best_metric;  // By the name that the evaluation gives it.
  RunSettings settings;

  // "the seed was '1' and is now '2'", for each setting that has changed.
  std::vector<std::string> changes_since(const RunSettings& before) const;
};

// Collective, for options with --do_train. Throws what the run itself would throw on these inputs.
Rehearsal rehearse(const RunContext& context, const TrainOptions& options);

}  // namespace lockstep
