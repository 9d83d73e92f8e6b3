// Walks the schedule of a step, or of an evaluation batch, on every rank together.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "lockstep/parallel/model_state.hpp"
#include "lockstep/parallel/step_plan.hpp"
#include "lockstep/parallel/unit_runner.hpp"

namespace lockstep {

// The most that one rank is given at once; all memory is allocated for it at the start.
struct Capacity {
  PassCost pass;
  int64_t sequences = 0;      // In a micro-batch.
  int64_t micro_batches = 1;  // In a step.
  // Of each further micro-batch that is in flight in a pipeline. These only ever train.
  PassCost further_pass;
};

// The same on every rank.
struct StepResult {
  double loss = 0;           // The mean over the global batch's targets.
  double gradient_norm = 0;  // Before clipping.
  double correct = 0;        // Targets in a vocabulary that were the model's likeliest token.
};

struct BatchOutputs {
  int64_t width = 0;
  std::vector<float> values;   // [tokens, width]
  std::vector<float> losses;   // [sequences], or empty if the batch has no labels
  std::vector<float> correct;  // Like `losses`: each one's share of StepResult::correct.
};

class Executor {
 public:
  Executor(const Model& model, ModelState& state, const Worker& worker, const Capacity& capacity);

  // Collective. Sums the gradient of the global batch's mean loss into the state. `targets` counts
  // the terms of that mean over all ranks, and `key` is of the seed and the step. The gradients
  // are left multiplied by `loss_scale`; the result is not.
  StepResult compute_gradients(std::span<const Batch> micro_batches, int64_t targets, RandomKey key,
                               double loss_scale = 1);

  // Collective. The outputs are empty but on a pipeline's last stage. With a cache they are those
  // that PassSettings describes, on every stage.
  BatchOutputs infer(const Batch& batch, KeyValueCache* cache = nullptr);

  const Worker& worker() const { return worker_; }
  bool has_outputs() const { return state_.layout().pipeline.is_last(); }
  void set_label_smoothing(float share) { label_smoothing_ = share; }

 private:
  // Any action but the beginning of a micro-batch.
  void perform(const Action& action);
  void sum_squares();
  // Where the counts of correct targets go, for sequences counted from the step's first.
  Tensor correct_counts(Range sequences) const;
  BatchOutputs fetch_outputs(const Tensor& losses, const Tensor& correct) const;

  ModelState& state_;
  Worker worker_;
  std::deque<UnitRunner> runners_;
  Transfer transfer_;  // What the next transfer will carry.
  float label_smoothing_ = 0;
  std::vector<Action> plan_;
  std::vector<Action> inference_plan_;
  int64_t micro_batches_;
  // Partial sums of the squared gradients, group by group, then the sequences' losses, and then
  // their correct targets: all that the host needs from a step, so that it waits once.
  std::vector<int64_t> square_offsets_{0};
  int64_t first_correct_ = 0;
  Buffer sums_;
  std::vector<float> host_sums_;
};

}  // namespace lockstep
