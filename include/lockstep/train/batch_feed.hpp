// Gives a rank its micro-batches, step after step. Images are decoded one step ahead, beside the
// computation, so no more than two steps' pixels are in memory.
#pragma once

#include <functional>
#include <future>

#include "lockstep/base/random.hpp"
#include "lockstep/parallel/worker.hpp"
#include "lockstep/tasks/task.hpp"

namespace lockstep {

// It comes between steps, so the run can still be saved.
class UnusableImage : public AgreedError {
 public:
  explicit UnusableImage(const AgreedError& cause) : AgreedError(cause) {}
};

class BatchFeed {
 public:
  struct Steps {
    int64_t last = 0;
    // The ids in each of this rank's micro-batches.
    std::function<std::vector<std::vector<int64_t>>(int64_t step)> dealt;
    RandomKey augmentation;  // Each step has a child of it.
  };

  BatchFeed(const Worker& worker, Log& log, const Dataset& data, Steps steps);

  // For images it is collective, and one that any rank cannot use is an UnusableImage.
  std::vector<Batch> take(int64_t step);

 private:
  struct Decoded {
    std::vector<Batch> batches;
    std::vector<std::string> remarks;
  };

  std::vector<Batch> batches_of(int64_t step) const;
  void start_decoding(int64_t step);
  void show_new(const std::vector<std::string>& remarks) const;

  const Communicator& ranks_;
  Log& log_;
  const Dataset& data_;
  Steps steps_;
  bool needs_pixels_;  // In a pipeline, only the first stage does.
  int64_t step_ahead_ = -1;
  std::future<Decoded> ahead_;
};

}  // namespace lockstep
