#include "lockstep/train/timetable.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lockstep/base/error.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/train/length_pools.hpp"

namespace lockstep {
namespace {

// A count that no run will reach stays one, and does not overflow.
int64_t as_steps(double steps) { return static_cast<int64_t>(std::min(steps, 1e18)); }

int64_t times_rounded_up(int64_t count, double factor) {
  return as_steps(std::ceil(static_cast<double>(count) * factor));
}

int64_t steps_in_all(const BatchOptions& options, int64_t steps_per_epoch) {
  return options.max_steps > 0 ? options.max_steps
                               : times_rounded_up(steps_per_epoch, options.num_train_epochs);
}

}  // namespace

Timetable::Timetable(const BatchOptions& options, int64_t examples, int64_t global_batch,
                     RandomKey key)
    : examples_(examples),
      global_batch_(global_batch),
      steps_per_epoch_(options.drop_last ? examples / global_batch
                                         : ceil_div(examples, global_batch)),
      total_steps_(steps_in_all(options, steps_per_epoch_)),
      shuffle_(options.shuffle),
      key_(key) {
  if (steps_per_epoch_ == 0) {
    throw InputError(
        "--dataloader_drop_last leaves nothing to train on: {} and a global batch of {}",
        counted(examples, "example"), global_batch);
  }
}

Timetable::Timetable(const BatchOptions& options, const Dataset& data, int64_t global_batch,
                     RandomKey key)
    : Timetable(options, data.size(), global_batch, key) {
  if (!options.has_pools()) return;
  pools_ = std::make_shared<LengthPools>(options, data, global_batch, key);
  steps_per_epoch_ = pools_->batches();
  total_steps_ = steps_in_all(options, steps_per_epoch_);
}

double Timetable::epoch_after(int64_t step) const {
  return static_cast<double>(step) / static_cast<double>(steps_per_epoch_);
}

std::span<const int64_t> Timetable::examples_of(int64_t step) {
  const int64_t epoch = (step - 1) / steps_per_epoch_;
  if (pools_) return order_ = pools_->examples_of(epoch, (step - 1) % steps_per_epoch_);
  if (epoch != ordered_epoch_) {
    ordered_epoch_ = epoch;
    order_ = key_.child(epoch).permutation(examples_);
    if (!shuffle_) std::iota(order_.begin(), order_.end(), 0);
  }
  const int64_t first = (step - 1) % steps_per_epoch_ * global_batch_;
  return std::span(order_).subspan(first, std::min(global_batch_, examples_ - first));
}

int64_t Timetable::steps_between(const Interval& interval) const {
  if (interval.steps >= 1) return as_steps(interval.steps);
  return std::max<int64_t>(1, times_rounded_up(total_steps_, interval.steps));
}

bool Timetable::is_due(const Interval& interval, int64_t step) const {
  if (interval.strategy == Strategy::steps) return step % steps_between(interval) == 0;
  return interval.strategy == Strategy::epoch &&
         (step % steps_per_epoch_ == 0 || step == total_steps_);
}

}  // namespace lockstep
