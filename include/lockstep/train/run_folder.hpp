// What a run writes to its output folder: checkpoints, the final model and the results.
#pragma once

#include <optional>

#include "lockstep/checkpoint/output_lock.hpp"
#include "lockstep/train/inputs.hpp"
#include "lockstep/train/run_state.hpp"

namespace lockstep {

class Reporting;
struct CheckpointContents;
struct Retention;
struct SavedCheckpoint;

// Holds the folder's lock while it lives. Every call is collective.
class RunFolder {
 public:
  RunFolder(const RunContext& context, const TrainOptions& options, const Inputs& inputs);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  // From here until save_final_model(), the folder does not pass for a finished run.
  void begin_training() const;
  // Also applies the retention rule, and tells the state where its best model is.
  void save_checkpoint(const ModelState& tensors, RunState& state,
                       const Timetable& timetable) const;
  // Takes the memory that lets begin_checkpoint() return before the files are written.
  void keep_snapshot_of(const ModelState& tensors);
  // As save_checkpoint(), but it may leave the checkpoint to one of the next two.
  void begin_checkpoint(const ModelState& tensors, RunState& state,
                        const Timetable& timetable) const;
  void publish_checkpoint_if_written() const;
  void finish_checkpoint() const;
  void save_final_model(const ModelState& tensors, const RunState& state,
                        const Timetable& timetable) const;
  void save_results(const std::string& split, const Metrics& metrics) const;
  // Is told of all that is saved here.
  Reporting& reporting() const { return *reporting_; }

 private:
  struct Background;

  CheckpointContents contents_of(const ModelState& tensors, RunState& state,
                                 const Timetable& timetable) const;
  Retention retention_of(const RunState& state, bool finished) const;
  void after_saving(const SavedCheckpoint& saved, const Retention& rule) const;
  void remove_old_checkpoints(const Retention& rule) const;

  const RunContext& context_;
  const TrainOptions& options_;
  const Inputs& inputs_;
  fs::path folder_;
  fs::path absolute_folder_;
  std::optional<OutputLock> lock_;          // On the root.
  std::unique_ptr<Background> background_;  // Null if training waits for every checkpoint.
  std::unique_ptr<Reporting> reporting_;
};

}  // namespace lockstep
