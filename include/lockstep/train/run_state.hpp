// All that a run remembers besides tensors. It is the same on every rank.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/config/train_options.hpp"
#include "lockstep/optim/loss_scale.hpp"
#include "lockstep/report/reporter.hpp"

namespace lockstep {

class Timetable;

struct BestModel {
  double metric = 0;
  int64_t step = 0;
  std::string run_id;      // Of the run that reached it; a run can branch off another.
  std::string checkpoint;  // An absolute path, or empty if that step was not saved.
};

// What makes two commands the same run, by the words that a message uses for each.
using RunSettings = std::map<std::string, std::string>;

// Sums over the target tokens of some steps.
struct TokenTally {
  int64_t targets = 0;
  double loss = 0;
  double correct = 0;
};

// What OpenNMT's early stopping remembers. Both counts are of evaluations since the best one.
struct JointBest {
  std::map<std::string, double> metrics;
  int64_t worse = 0;    // In all the metrics.
  int64_t stalled = 0;  // Neither better nor worse in all.
};

// A checkpoint that holds more than the flags ask for, because the run was stopped there.
struct StopCheckpoint {
  int64_t step = 0;
  bool is_wanted = false;  // The flags ask for its model.
};

struct RunState {
  std::string run_id;
  RunSettings settings;
  int64_t global_batch = 0;    // Fixed at the first start.
  int64_t batch_per_rank = 0;  // As the flags of the first start gave it.
  int64_t step = 0;
  double total_loss = 0;
  double unlogged_loss = 0;
  int64_t logged_step = 0;
  double total_flos = 0;
  std::optional<BestModel> best;
  int64_t evaluations_without_gain = 0;
  std::vector<LogEntry> history;
  std::optional<LossScale> loss_scale;  // In f16 only.
  int64_t skipped_steps = 0;            // Their gradients overflowed, and nothing was updated.
  TokenTally unlogged_tokens;
  JointBest joint_best;
  int64_t inherited_updates = 0;  // Made by the model before this run's optimizer state began.
  bool owes_evaluation = false;   // The run was stopped during this step's.
  std::vector<StopCheckpoint> stop_checkpoints;
  std::string job_id;        // Of the Slurm job that last ran it.
  std::string resumed_from;  // The checkpoint that --resume_from_checkpoint named, if any.

  int64_t updates() const { return step - skipped_steps; }

  // Takes an evaluation's value of the best-model metric, and says whether it is a new best.
  bool judge(double value, const BestModelOptions& options);
  bool is_out_of_patience(const BestModelOptions& options) const;
};

// trainer_state.json, with only the keys that Trainer's loader accepts.
std::string trainer_state_text(const RunState& state, const TrainOptions& options,
                               const Timetable& timetable);
// lockstep_state.json, with the rest.
std::string engine_state_text(const RunState& state, const TrainOptions& options);

// From those two files in a checkpoint or an output folder.
RunState read_run_state(const fs::path& folder);

}  // namespace lockstep
