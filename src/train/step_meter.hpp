// How fast the steps are, against the machine's limit: their useful operations at the best rate of
// a matrix product.
#pragma once

#include "lockstep/base/progress.hpp"
#include "lockstep/train/session.hpp"
#include "op_times.hpp"

namespace lockstep {

// Of one rank, without its first step if there is a second: the first also maps the memory.
struct StepTotals {
  int64_t steps = 0;
  int64_t tokens = 0;  // Of all ranks.
  double seconds = 0;
  double useful_flops = 0;
  double best_rate = 0;  // Operations a second; 0 if it was not measured.
};

class StepMeter {
 public:
  StepMeter(const Worker& plain, bool by_op);

  // What the steps must compute with.
  Worker worker() const { return {plain_.ranks, *launcher_, *collectives_, plain_.side}; }

  // Takes some megabytes for a moment, so it belongs before the run takes its own memory.
  void find_best_rate(const Model& model);
  void begin_step();
  void note_data_taken();
  // The share of the work that only repeats a forward pass is found from the first `batch`.
  void end_step(int64_t tokens, const Model& model, const StateLayout& layout, const Batch& batch);

  // Collective. Logs the speed; by op, also a table, and writes profile.json in `folder`.
  void report(Log& log, const fs::path& folder) const;

 private:
  Worker plain_;
  OpTimes times_;
  std::unique_ptr<Launcher> launcher_;
  std::unique_ptr<Collectives> collectives_;
  StepTotals totals_;
  int64_t steps_begun_ = 0;
  double useful_share_ = 1;
  Stopwatch step_clock_;
};

}  // namespace lockstep
