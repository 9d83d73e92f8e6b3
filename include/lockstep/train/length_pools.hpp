// Global batches of examples of like length, as OpenNMT draws them from sorted pools.
//
// The pools are drawn, sorted and cut once. An epoch then has its own order of the batches, and its
// own order among the examples of equal lengths. Both are computed place by place, so the first
// step of an epoch does the same work as any other.
#pragma once

#include <vector>

#include "lockstep/base/random.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/config/train_options.hpp"

namespace lockstep {

class Dataset;

class LengthPools {
 public:
  // `global_batch` counts examples or tokens, as the options say. A batch has at least one example.
  LengthPools(const BatchOptions& options, const Dataset& data, int64_t global_batch,
              RandomKey key);

  int64_t batches() const { return std::ssize(batch_ends_); }
  bool in_tokens() const { return in_tokens_; }
  int64_t most_examples() const { return most_examples_; }
  // Both count from 0.
  std::vector<int64_t> examples_of(int64_t epoch, int64_t batch) const;

 private:
  bool in_tokens_;
  RandomKey key_;
  std::vector<int64_t> order_;       // Pool after pool, each by rising length.
  std::vector<int64_t> batch_ends_;  // Places in that order, as are the next.
  std::vector<int64_t> tie_ends_;    // Of the runs of examples with the same lengths.
  int64_t most_examples_ = 0;
};

}  // namespace lockstep
