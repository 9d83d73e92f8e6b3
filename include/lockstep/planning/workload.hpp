// The batches that a job will run, by their sizes alone.
#pragma once

#include <functional>
#include <optional>

#include "lockstep/parallel/dealing.hpp"
#include "lockstep/parallel/model_decoder.hpp"
#include "lockstep/tasks/task.hpp"

namespace lockstep {

struct Workload {
  const Dataset* train = nullptr;  // Null if the job does not train.
  int64_t global_batch = 0;
  int64_t steps = 0;
  std::function<std::span<const int64_t>(int64_t step)> examples_of;  // Steps count from 1.
  std::vector<const Dataset*> evaluated;
  // If set, the decoder that evaluating a split in batches of that size needs, if it needs one.
  std::function<std::optional<DecoderSize>(const Dataset&, int64_t batch)> decoder;
  // If batches are sized in tokens. `global_batch` is then the most examples in one, each is spread
  // thin, and steps beyond `steps` repeat the lengths of earlier ones.
  bool in_tokens = false;
};

// Since nothing is padded, these totals decide a batch's memory.
struct BatchSize {
  int64_t sequences = 0;
  int64_t tokens = 0;  // For an encoder-decoder model, of the sources.
  int64_t target_tokens = 0;

  void widen_to(const BatchSize& other);
};

// No micro-batch of any rank exceeds these in any total.
BatchSize largest_training_batch(const Workload& workload, const Deal& deal);
BatchSize largest_evaluation_batch(const Dataset& data, const Deal& deal);

// A batch of that size for a dry run.
Batch blank_batch(const Model& model, const BatchSize& size);

}  // namespace lockstep
