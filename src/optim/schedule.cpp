#include "lockstep/optim/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

using enum ScheduleKind;

bool is_deepspeed(ScheduleKind kind) {
  return kind == deepspeed_warmup || kind == deepspeed_warmup_decay ||
         kind == deepspeed_warmup_cosine;
}

bool is_opennmt(ScheduleKind kind) { return kind >= opennmt_stepwise; }

bool decays_stepwise(ScheduleKind kind) {
  return kind == opennmt_stepwise || kind == opennmt_noam_stepwise;
}

// Steps count from 1 here.
double opennmt_share(const ScheduleOptions& options, int64_t step) {
  const auto now = static_cast<double>(step);
  const double warmup = options.warmup_steps;
  if (options.kind == opennmt_rsqrt) return 1 / std::sqrt(std::max(now, warmup));
  double share = 1;
  if (options.kind != opennmt_stepwise) {
    share = std::min(1 / std::sqrt(now), now * std::pow(warmup, -1.5)) /
            std::sqrt(static_cast<double>(options.model_size));
  }
  if (!decays_stepwise(options.kind)) return share;
  const auto& [factor, start, every] = options.stepwise;
  const int64_t decays = std::max<int64_t>(step - start + every, 0) / every;
  return share * std::pow(factor, decays);
}

std::string describe_opennmt(const ScheduleOptions& options) {
  std::string text = fmt::format("{}", options.learning_rate);
  if (options.kind != opennmt_stepwise) {
    text += fmt::format(" x {} with {} warm-up steps", name_of(options.kind), options.warmup_steps);
  }
  if (!decays_stepwise(options.kind) || options.stepwise.factor == 1) return text;
  const auto& [factor, start, every] = options.stepwise;
  return text + fmt::format(", times {} at step {} and then every {}", factor, format_count(start),
                            counted(every, "step"));
}

double fraction(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(1, whole));
}

// From `low` at 0 to 1 at 1.
double lifted(double share, double low) { return low + ((1 - low) * share); }

// From 1 down to 0 in half a cycle.
double wave(double cycles) { return (1 + std::cos(2 * std::numbers::pi * cycles)) / 2; }

double rise(Curve curve, int64_t step, int64_t steps) {
  const double x = fraction(step, steps);
  switch (curve) {
    case Curve::cosine:
      return 1 - wave(x / 2);
    case Curve::one_minus_sqrt:
      return 1 - std::sqrt(1 - x);
    case Curve::log:
      return std::log(step + 1) / std::log(steps);
    default:
      return x;
  }
}

int64_t requested_warmup(const ScheduleOptions& options, int64_t total) {
  if (options.kind == constant) return 0;
  if (options.warmup_steps >= 1) return static_cast<int64_t>(options.warmup_steps);
  const double share = options.warmup_steps > 0 ? options.warmup_steps : options.warmup_ratio;
  // In doubles, as Trainer does it: 0.07 of 100 steps is 8.
  return static_cast<int64_t>(std::ceil(static_cast<double>(total) * share));
}

double floor_share(const ScheduleOptions& options) {
  if (options.min_lr_share) return *options.min_lr_share;
  if (options.kind == deepspeed_warmup_cosine) return 1e-4;
  const double min_lr = options.min_lr.value_or(options.kind == polynomial ? 1e-7 : 0);
  if (min_lr > options.learning_rate) {
    throw InputError("the {} schedule's lowest rate, {}, is above the learning rate, {}",
                     name_of(options.kind), min_lr, options.learning_rate);
  }
  return min_lr == 0 ? 0 : min_lr / options.learning_rate;
}

}  // namespace

std::string_view name_of(ScheduleKind kind) {
  switch (kind) {
    case linear:
      return "linear";
    case cosine:
      return "cosine";
    case cosine_with_restarts:
      return "cosine_with_restarts";
    case cosine_with_min_lr:
      return "cosine_with_min_lr";
    case cosine_warmup_with_min_lr:
      return "cosine_warmup_with_min_lr";
    case warmup_stable_decay:
      return "warmup_stable_decay";
    case polynomial:
      return "polynomial";
    case inverse_sqrt:
      return "inverse_sqrt";
    case constant:
      return "constant";
    case constant_with_warmup:
      return "constant_with_warmup";
    case deepspeed_warmup:
      return "WarmupLR";
    case deepspeed_warmup_decay:
      return "WarmupDecayLR";
    case deepspeed_warmup_cosine:
      return "WarmupCosineLR";
    case opennmt_stepwise:
      return "stepwise";
    case opennmt_noam:
      return "noam";
    case opennmt_noam_stepwise:
      return "noamwd";
    case opennmt_rsqrt:
      return "rsqrt";
  }
  return {};
}

Schedule::Schedule(const ScheduleOptions& options, int64_t total_steps)
    : options_(options),
      total_(total_steps),
      warmup_(requested_warmup(options, total_steps)),
      floor_(floor_share(options)) {
  if (const int64_t stated = options.stated_total_steps.value_or(total_); stated != total_) {
    throw InputError(
        "--deepspeed: scheduler.params.total_num_steps is {}, but this run has {}; "
        "write \"auto\" there, or give --max_steps {}",
        stated, counted(total_, "step"), stated);
  }
  if (const int64_t stated = options.stated_warmup_steps.value_or(warmup_); stated != warmup_) {
    throw InputError(
        "--deepspeed: scheduler.params.warmup_num_steps is {}, but the flags ask for {}; "
        "write \"auto\" there, or drop the flag",
        stated, counted(warmup_, "warm-up step"));
  }
  // DeepSpeed divides by the logarithm of this number.
  if (is_deepspeed(options.kind)) warmup_ = std::max<int64_t>(2, warmup_);
}

double Schedule::rate(int64_t updates_done) const {
  if (is_opennmt(options_.kind)) {
    return options_.learning_rate * opennmt_share(options_, updates_done + 1);
  }
  // DeepSpeed counts from -1, so its first two updates both have the lowest rate.
  if (is_deepspeed(options_.kind))
    return options_.learning_rate * deepspeed_share(updates_done - 1);
  if (options_.kind == warmup_stable_decay) {
    return options_.learning_rate * stable_decay_share(updates_done);
  }
  return options_.learning_rate * trainer_share(updates_done);
}

std::string Schedule::describe() const {
  if (is_opennmt(options_.kind)) return describe_opennmt(options_);
  const bool logarithmic =
      is_deepspeed(options_.kind) && options_.warmup_curve.value_or(Curve::log) == Curve::log;
  return fmt::format("{}, peak {}, {}{}", name_of(options_.kind), options_.learning_rate,
                     warmup_ == 0 ? "no warm-up" : counted(warmup_, "warm-up step"),
                     logarithmic ? " on a log curve" : "");
}

double Schedule::progress(int64_t step) const { return fraction(step - warmup_, total_ - warmup_); }

double Schedule::trainer_share(int64_t step) const {
  if (step < warmup_) {
    if (options_.kind != cosine_warmup_with_min_lr) return fraction(step, warmup_);
    if (!options_.warmup_start_share) return fraction(step + 1, warmup_);
    return lifted(fraction(step, warmup_ - 1), *options_.warmup_start_share);
  }
  const double done = progress(step);
  switch (options_.kind) {
    case linear:
      return std::max(0.0, fraction(total_ - step, total_ - warmup_));
    case cosine:
    case cosine_with_min_lr:
      return lifted(wave(options_.cycles.value_or(0.5) * done), floor_);
    case cosine_warmup_with_min_lr:
      return lifted(wave(options_.cycles.value_or(0.5) * progress(step + 1)), floor_);
    case cosine_with_restarts:
      return done >= 1 ? 0 : wave(std::fmod(options_.cycles.value_or(1) * done, 1.0) / 2);
    case polynomial:
      return lifted(std::pow(std::max(0.0, 1 - done), options_.power), floor_);
    case inverse_sqrt: {
      const int64_t timescale = options_.timescale.value_or(warmup_ > 0 ? warmup_ : 10000);
      return std::sqrt(fraction(timescale, step + timescale - warmup_));
    }
    default:
      return 1;
  }
}

double Schedule::stable_decay_share(int64_t step) const {
  if (step < warmup_) {
    return lifted(rise(options_.warmup_curve.value_or(Curve::linear), step, warmup_), floor_);
  }
  const int64_t decay_start =
      options_.stable_steps ? warmup_ + *options_.stable_steps : total_ - options_.decay_steps;
  if (step < decay_start) return 1;
  if (step >= decay_start + options_.decay_steps) return floor_;
  const double done = fraction(step - decay_start, options_.decay_steps);
  switch (options_.decay_curve) {
    case Curve::cosine:
      return lifted(wave(options_.cycles.value_or(0.5) * done), floor_);
    case Curve::one_minus_sqrt:
      return lifted(1 - std::sqrt(done), floor_);
    default:
      return lifted(1 - done, floor_);
  }
}

double Schedule::deepspeed_share(int64_t step) const {
  const bool falls_by_cosine = options_.kind == deepspeed_warmup_cosine;
  if (step < 0) return falls_by_cosine ? 0 : floor_;
  if (step < warmup_) {
    return lifted(rise(options_.warmup_curve.value_or(Curve::log), step, warmup_),
                  falls_by_cosine ? options_.warmup_start_share.value_or(0) : floor_);
  }
  if (falls_by_cosine) return lifted(wave(std::min(1.0, progress(step + 1)) / 2), floor_);
  if (options_.kind == deepspeed_warmup) return 1;
  return lifted(std::max(0.0, fraction(total_ - step, total_ - warmup_)), floor_);
}

}  // namespace lockstep
