// The training loop: step, log, evaluate, save, stop, load the best.
#pragma once

#include "lockstep/optim/schedule.hpp"
#include "lockstep/parallel/dealing.hpp"
#include "lockstep/parallel/executor.hpp"
#include "lockstep/train/batch_feed.hpp"
#include "lockstep/train/opennmt_log.hpp"
#include "lockstep/train/run_folder.hpp"
#include "lockstep/train/timetable.hpp"

namespace lockstep {

class StepMeter;

// A training run, as it is decided before any memory is taken.
struct TrainingPlan {
  TrainingPlan(const TrainOptions& options, const Communicator& ranks, int64_t examples,
               int64_t global_batch);
  // Only this one follows options that ask for pools.
  TrainingPlan(const TrainOptions& options, const Communicator& ranks, const Dataset& data,
               int64_t global_batch);

  Timetable timetable;
  Schedule schedule;
  Deal deal;
};

// Every branch is decided from values that all ranks share, so all of them take it.
class Trainer {
 public:
  struct Parts {
    const RunContext& context;
    const TrainOptions& options;
    const Inputs& inputs;
    const RunFolder& folder;
    ModelState& tensors;
    Executor& executor;
  };

  // `meter` may be null. Otherwise the executor must compute with its worker.
  Trainer(const Parts& parts, TrainingPlan& plan, RunState& state, StepMeter* meter = nullptr);

  // Trains to the end, and leaves the final model in memory and in the output folder. If it is
  // asked to stop first, it saves and throws Stopped. It also saves before an UnusableImage.
  void run();
  // The final model's evaluation, if the loop has just made it.
  const std::optional<Metrics>& final_evaluation() const { return evaluation_; }

 private:
  bool is_over() const;
  void take_steps();
  std::vector<std::vector<int64_t>> deal_step(int64_t step) const;
  StepResult train_step();
  // Stops the run if the result is not finite, unless a lower loss scale can mend that.
  void update_or_skip(int64_t step, const StepResult& result);
  void log_step(const StepResult& result);
  void evaluate_and_save();
  void save_scheduled();
  void save_unless_resumable();
  // So that a run that fails keeps the checkpoint that it was writing.
  void rescue_checkpoint() const;
  void record(Metrics metrics);
  void consult_observer();
  void load_best_model();

  Parts parts_;
  TrainingPlan& plan_;
  RunState& state_;
  StepMeter* meter_;
  BatchFeed feed_;
  std::unique_ptr<Reporter> console_;
  std::optional<Metrics> evaluation_;  // Of the weights now in memory.
  bool ended_by_observer_ = false;
  int64_t examples_seen_ = 0;
  WordRates word_rates_;
  int64_t resumable_step_ = 0;   // The last that a checkpoint, written or pending, can resume from.
  int64_t scheduled_step_ = -1;  // The last at which the flags had one saved.
  double rate_ = 0;              // The learning rate of the last step.
};

}  // namespace lockstep
