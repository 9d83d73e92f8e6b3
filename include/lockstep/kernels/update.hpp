// The gradient's norm, and optimizer steps that clip, update and zero the gradient in one pass.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

// Row r sums the squares of the r-th piece. The host adds the pieces in f64.
struct SumSquares {
  static constexpr const char* label = "sum_squares";
  static constexpr int piece = 1 << 14;
  int64_t rows;
  int64_t total;
  const float* values;
  float* sums;  // [rows]

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const float* const x = values + (row * piece);
    const int64_t left = total - (row * piece);
    const float sum = lanes.sum(left < piece ? static_cast<int>(left) : piece,
                                [&](int j) { return x[j] * x[j]; });
    if (lanes.is_first()) sums[row] = sum;
  }
};

// The moments of an embedding row that is not seen again decay into slow subnormal numbers.
LOCKSTEP_PORTABLE float flush_tiny(float x) { return std::fabs(x) < 1e-36F ? 0.0F : x; }

// The arithmetic of torch.optim.AdamW, and of Adam when `coupled_decay` is set instead of `shrink`.
struct AdamUpdate {
  static constexpr const char* label = "adam_update";
  int64_t count;
  float* weights;
  float* gradients;
  float* means;
  float* squares;
  float clip;
  float coupled_decay;
  float shrink;      // 1 - rate * decay
  float mean_share;  // 1 - beta1
  float beta2;
  float square_share;     // 1 - beta2
  float step_size;        // rate / (1 - beta1^t)
  float root_correction;  // 1 / sqrt(1 - beta2^t)
  float epsilon;

  LOCKSTEP_PORTABLE void operator()(int64_t i) const {
    const float weight = weights[i];
    const float gradient = (gradients[i] * clip) + (coupled_decay * weight);
    const float mean = means[i] + (mean_share * (gradient - means[i]));
    const float square = (beta2 * squares[i]) + (square_share * gradient * gradient);
    const float direction = mean / ((std::sqrt(square) * root_correction) + epsilon);
    weights[i] = (weight * shrink) - (step_size * direction);
    means[i] = flush_tiny(mean);
    squares[i] = flush_tiny(square);
    gradients[i] = 0;
  }
};

struct SgdUpdate {
  static constexpr const char* label = "sgd_update";
  int64_t count;
  float* weights;
  float* gradients;
  float* velocities;  // Null without momentum.
  float clip;
  float decay;
  float momentum;
  float rate;

  LOCKSTEP_PORTABLE void operator()(int64_t i) const {
    float direction = (gradients[i] * clip) + (decay * weights[i]);
    if (velocities != nullptr) {
      direction += momentum * velocities[i];
      velocities[i] = flush_tiny(direction);
    }
    weights[i] -= rate * direction;
    gradients[i] = 0;
  }
};

// torch.optim.Adagrad. The sums leave out their initial value, so that all state starts at zero.
struct AdagradUpdate {
  static constexpr const char* label = "adagrad_update";
  int64_t count;
  float* weights;
  float* gradients;
  float* sums;
  float clip;
  float decay;
  float initial_sum;
  float rate;
  float epsilon;

  LOCKSTEP_PORTABLE void operator()(int64_t i) const {
    const float gradient = (gradients[i] * clip) + (decay * weights[i]);
    const float sum = sums[i] + (gradient * gradient);
    weights[i] -= rate * gradient / (std::sqrt(initial_sum + sum) + epsilon);
    sums[i] = flush_tiny(sum);
    gradients[i] = 0;
  }
};

// torch.optim.Adadelta.
struct AdadeltaUpdate {
  static constexpr const char* label = "adadelta_update";
  int64_t count;
  float* weights;
  float* gradients;
  float* squares;  // The running mean of the squared gradients,
  float* moves;    // and that of the squared updates.
  float clip;
  float decay;
  float rho;
  float rate;
  float epsilon;

  LOCKSTEP_PORTABLE void operator()(int64_t i) const {
    const float gradient = (gradients[i] * clip) + (decay * weights[i]);
    const float square = (rho * squares[i]) + ((1 - rho) * gradient * gradient);
    const float move = gradient * std::sqrt((moves[i] + epsilon) / (square + epsilon));
    weights[i] -= rate * move;
    squares[i] = flush_tiny(square);
    moves[i] = flush_tiny((rho * moves[i]) + ((1 - rho) * move * move));
    gradients[i] = 0;
  }
};

}  // namespace lockstep
