// What a run writes to its output folder: checkpoints, the final model and the results.
#pragma once

#include <optional>

#include "lockstep/checkpoint/output_lock.hpp"
#include "lockstep/train/inputs.hpp"
#include "lockstep/train/run_state.hpp"

namespace lockstep {

// Holds the folder's lock while it lives. Every call is collective.
class RunFolder {
 public:
  RunFolder(const RunContext& context, const TrainOptions& options, const Inputs& inputs);

  // From here until save_final_model(), the folder does not pass for a finished run.
  void begin_training() const;
  // Also applies the retention rule, and tells the state where its best model is.
  void save_checkpoint(const ModelState& tensors, RunState& state,
                       const Timetable& timetable) const;
  void save_final_model(const ModelState& tensors, const RunState& state,
                        const Timetable& timetable) const;
  void save_results(const std::string& split, const Metrics& metrics) const;

 private:
  void remove_old_checkpoints(const RunState& state, bool finished) const;

  const RunContext& context_;
  const TrainOptions& options_;
  const Inputs& inputs_;
  fs::path folder_;
  fs::path absolute_folder_;
  std::optional<OutputLock> lock_;  // On the root.
};

}  // namespace lockstep
