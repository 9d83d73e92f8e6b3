// The learning rate of each update, as Trainer's, DeepSpeed's and OpenNMT's schedules give it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lockstep/optim/options.hpp"

namespace lockstep {

// The name that Trainer, DeepSpeed or OpenNMT has for it.
std::string_view name_of(ScheduleKind kind);

// A function of the step alone, so a checkpoint holds nothing of it.
class Schedule {
 public:
  // Throws an InputError if the options do not fit a run of `total_steps` updates.
  Schedule(const ScheduleOptions& options, int64_t total_steps);

  // The rate of the next update: rate(0) is that of the first.
  double rate(int64_t updates_done) const;
  int64_t warmup_steps() const { return warmup_; }
  // "linear, peak 4e-05, 554 warm-up steps"
  std::string describe() const;

 private:
  double trainer_share(int64_t step) const;
  double stable_decay_share(int64_t step) const;
  double deepspeed_share(int64_t step) const;
  // The part of the steps after warm-up that lies before `step`.
  double progress(int64_t step) const;

  ScheduleOptions options_;
  int64_t total_;
  int64_t warmup_;
  double floor_;  // As a share of the peak.
};

}  // namespace lockstep
