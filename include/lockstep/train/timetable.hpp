// What each step trains on, and when to log, evaluate and save. No rank count enters into it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lockstep/base/random.hpp"
#include "lockstep/config/train_options.hpp"

namespace lockstep {

class Dataset;
class LengthPools;

// Steps count from 1.
class Timetable {
 public:
  Timetable(const BatchOptions& options, int64_t examples, int64_t global_batch, RandomKey key);
  // Only this one follows options that ask for pools.
  Timetable(const BatchOptions& options, const Dataset& data, int64_t global_batch, RandomKey key);

  int64_t total_steps() const { return total_steps_; }
  int64_t steps_per_epoch() const { return steps_per_epoch_; }
  // Null unless batches come from pools.
  const LengthPools* pools() const { return pools_.get(); }
  double epoch_after(int64_t step) const;

  // The ids of the step's global batch, valid until the next call. An epoch's last may be short.
  std::span<const int64_t> examples_of(int64_t step);

  // The interval in steps, with a share of the run resolved.
  int64_t steps_between(const Interval& interval) const;
  bool is_due(const Interval& interval, int64_t step) const;

 private:
  int64_t examples_;
  int64_t global_batch_;
  int64_t steps_per_epoch_;
  int64_t total_steps_;
  bool shuffle_;
  RandomKey key_;
  int64_t ordered_epoch_ = -1;
  std::vector<int64_t> order_;  // Of the epoch; with pools, only the step's own examples.
  std::shared_ptr<const LengthPools> pools_;
};

}  // namespace lockstep
