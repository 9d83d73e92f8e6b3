// The options of optimizers and learning-rate schedules.
#pragma once

#include <cstdint>
#include <optional>

namespace lockstep {

// `adam` adds the weight decay to the gradient; `adamw` applies it to the weight.
enum class OptimizerKind : uint8_t { adamw, adam, sgd };

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::adamw;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double momentum = 0;  // SGD only
  double weight_decay = 0;
  // Trainer spares biases and norms; a DeepSpeed optimizer block does not.
  bool decay_all_parameters = false;
  double max_grad_norm = 1;  // 0 turns clipping off
};

enum class ScheduleKind : uint8_t {
  linear,
  cosine,
  cosine_with_restarts,
  cosine_with_min_lr,
  polynomial,
  inverse_sqrt,
  constant,
  constant_with_warmup,
  deepspeed_warmup,
  deepspeed_warmup_decay,
  deepspeed_warmup_cosine,
};

struct ScheduleOptions {
  ScheduleKind kind = ScheduleKind::linear;
  double learning_rate = 5e-5;
  double warmup_steps = 0;  // Below 1, a share of all steps.
  double warmup_ratio = 0;
};

}  // namespace lockstep
