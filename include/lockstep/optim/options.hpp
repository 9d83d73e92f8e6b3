// The options of optimizers and learning-rate schedules.
#pragma once

#include <cstdint>
#include <optional>

namespace lockstep {

// `adam` adds the weight decay to the gradient; `adamw` applies it to the weight.
enum class OptimizerKind : uint8_t { adamw, adam, sgd, adagrad, adadelta };

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::adamw;
  double beta1 = 0.9;
  double beta2 = 0.999;  // Also Adadelta's rho.
  double epsilon = 1e-8;
  double momentum = 0;             // SGD only
  double initial_accumulator = 0;  // Adagrad only
  double weight_decay = 0;
  // Trainer spares biases and norms; a DeepSpeed optimizer block does not.
  bool decay_all_parameters = false;
  double max_grad_norm = 1;  // 0 turns clipping off
};

// For f16. The defaults are those of torch.amp.GradScaler, which Trainer uses.
struct LossScaleOptions {
  bool dynamic = true;
  double initial = 65536;
  int64_t growth_interval = 2000;  // Good steps before the scale doubles.
  int64_t hysteresis = 1;          // Overflows before it halves.
  double minimum = 1;
};

enum class ScheduleKind : uint8_t {
  linear,
  cosine,
  cosine_with_restarts,
  cosine_with_min_lr,
  cosine_warmup_with_min_lr,
  warmup_stable_decay,
  polynomial,
  inverse_sqrt,
  constant,
  constant_with_warmup,
  deepspeed_warmup,
  deepspeed_warmup_decay,
  deepspeed_warmup_cosine,
  opennmt_stepwise,
  opennmt_noam,
  opennmt_noam_stepwise,
  opennmt_rsqrt,
};

// The shape of a rise or a fall.
enum class Curve : uint8_t { linear, cosine, one_minus_sqrt, log };

// The rate is multiplied by `factor` at step `start`, and again every `every` steps.
struct StepwiseDecay {
  double factor = 0.5;
  int64_t start = 50000;
  int64_t every = 10000;
};

// What is left unset takes the default of the schedule's kind.
struct ScheduleOptions {
  ScheduleKind kind = ScheduleKind::linear;
  double learning_rate = 5e-5;
  double warmup_steps = 0;  // Below 1, a share of all steps.
  double warmup_ratio = 0;  // Used when warmup_steps is 0.

  std::optional<Curve> warmup_curve;
  std::optional<double> warmup_start_share;  // Of learning_rate.
  std::optional<double> min_lr;              // Where the fall ends; DeepSpeed also starts there.
  std::optional<double> min_lr_share;        // The same, as a share of learning_rate.
  std::optional<double> cycles;
  double power = 1;                     // polynomial
  std::optional<int64_t> timescale;     // inverse_sqrt
  std::optional<int64_t> stable_steps;  // warmup_stable_decay, as are the next two
  int64_t decay_steps = 0;
  Curve decay_curve = Curve::cosine;

  // Numbers from a DeepSpeed config that can be checked only once the run's length is known.
  std::optional<int64_t> stated_total_steps;
  std::optional<int64_t> stated_warmup_steps;

  StepwiseDecay stepwise;
  int64_t model_size = 1;  // noam divides by its root.
};

}  // namespace lockstep
