#include "lockstep/optim/optimizer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lockstep/kernels/kernel.hpp"

namespace lockstep {
namespace {

float narrow(double value) { return static_cast<float>(value); }

std::string rule_of(const OptimizerOptions& o) {
  switch (o.kind) {
    case OptimizerKind::sgd:
      return fmt::format("SGD, momentum {}", o.momentum);
    case OptimizerKind::adagrad:
      return fmt::format("Adagrad from {}, epsilon {}", o.initial_accumulator, o.epsilon);
    case OptimizerKind::adadelta:
      return fmt::format("Adadelta, rho {}, epsilon {}", o.beta2, o.epsilon);
    default:
      return fmt::format("Adam{}, betas {} and {}, epsilon {}",
                         o.kind == OptimizerKind::adamw ? "W" : "", o.beta1, o.beta2, o.epsilon);
  }
}

}  // namespace

std::vector<std::string> Optimizer::state_names() const {
  if (options_.kind == OptimizerKind::adagrad) return {"sum"};
  if (options_.kind == OptimizerKind::adadelta) return {"square_avg", "acc_delta"};
  if (options_.kind != OptimizerKind::sgd) return {"exp_avg", "exp_avg_sq"};
  if (options_.momentum != 0) return {"momentum_buffer"};
  return {};
}

bool Optimizer::decays(bool by_default) const {
  return options_.weight_decay != 0 && (by_default || options_.decay_all_parameters);
}

std::string Optimizer::describe() const {
  const OptimizerOptions& o = options_;
  return fmt::format(
      "{}, weight decay {}, {}", rule_of(o), o.weight_decay,
      o.max_grad_norm > 0 ? fmt::format("clipping at {}", o.max_grad_norm) : "no clipping");
}

void Optimizer::update(Launcher& launcher, const UpdateRange& range, const UpdateStep& step) const {
  const OptimizerOptions& o = options_;
  const double clip =
      (o.max_grad_norm > 0 ? std::min(1.0, o.max_grad_norm / (step.gradient_norm + 1e-6)) : 1) /
      step.loss_scale;
  const double decay = range.decays ? o.weight_decay : 0;
  if (o.kind == OptimizerKind::sgd) {
    launcher.launch({SgdUpdate{.count = range.weights.count(),
                               .weights = range.weights.as<float>(),
                               .gradients = range.gradients.as<float>(),
                               .velocities = range.states[0].as<float>(),
                               .clip = narrow(clip),
                               .decay = narrow(decay),
                               .momentum = narrow(o.momentum),
                               .rate = narrow(step.rate)}});
    return;
  }
  if (o.kind == OptimizerKind::adagrad) {
    launcher.launch({AdagradUpdate{.count = range.weights.count(),
                                   .weights = range.weights.as<float>(),
                                   .gradients = range.gradients.as<float>(),
                                   .sums = range.states[0].as<float>(),
                                   .clip = narrow(clip),
                                   .decay = narrow(decay),
                                   .initial_sum = narrow(o.initial_accumulator),
                                   .rate = narrow(step.rate),
                                   .epsilon = narrow(o.epsilon)}});
    return;
  }
  if (o.kind == OptimizerKind::adadelta) {
    launcher.launch({AdadeltaUpdate{.count = range.weights.count(),
                                    .weights = range.weights.as<float>(),
                                    .gradients = range.gradients.as<float>(),
                                    .squares = range.states[0].as<float>(),
                                    .moves = range.states[1].as<float>(),
                                    .clip = narrow(clip),
                                    .decay = narrow(decay),
                                    .rho = narrow(o.beta2),
                                    .rate = narrow(step.rate),
                                    .epsilon = narrow(o.epsilon)}});
    return;
  }
  const bool decoupled = o.kind == OptimizerKind::adamw;
  launcher.launch(
      {AdamUpdate{.count = range.weights.count(),
                  .weights = range.weights.as<float>(),
                  .gradients = range.gradients.as<float>(),
                  .means = range.states[0].as<float>(),
                  .squares = range.states[1].as<float>(),
                  .clip = narrow(clip),
                  .coupled_decay = narrow(decoupled ? 0 : decay),
                  .shrink = narrow(decoupled ? 1 - (step.rate * decay) : 1),
                  .mean_share = narrow(1 - o.beta1),
                  .beta2 = narrow(o.beta2),
                  .square_share = narrow(1 - o.beta2),
                  .step_size = narrow(step.rate / (1 - std::pow(o.beta1, step.number))),
                  .root_correction = narrow(1 / std::sqrt(1 - std::pow(o.beta2, step.number))),
                  .epsilon = narrow(o.epsilon)}});
}

}  // namespace lockstep
