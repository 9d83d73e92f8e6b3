// What follows a matrix product: the bias and the activation, and their gradients.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

template <Activation kind>
struct Activate {
  LOCKSTEP_PORTABLE ValueAndSlope operator()(float x) const { return activate<kind>(x); }
};

// Chooses the function outside the loop over a row.
LOCKSTEP_PORTABLE void with_activation(Activation kind, auto loop) {
  switch (kind) {
    case Activation::none:
      return loop(Activate<Activation::none>{});
    case Activation::relu:
      return loop(Activate<Activation::relu>{});
    case Activation::gelu:
      return loop(Activate<Activation::gelu>{});
    case Activation::gelu_tanh:
      return loop(Activate<Activation::gelu_tanh>{});
    case Activation::silu:
      return loop(Activate<Activation::silu>{});
    case Activation::tanh:
      return loop(Activate<Activation::tanh>{});
  }
}

// values = activation(values + bias). Keeping the slopes makes the backward one multiplication.
template <class T>
struct BiasActivation {
  static constexpr const char* label = "bias_activation";
  int64_t rows;
  int cols;
  T* values;
  const T* bias;
  Activation activation;
  T* slopes;  // May be null.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    T* const x = values + (row * cols);
    with_activation(activation, [&](auto function) {
      if (slopes == nullptr) {
        lanes.each(cols, [&](int j) { x[j] = T(function(widen(x[j]) + widen(bias[j])).value); });
        return;
      }
      T* const slope = slopes + (row * cols);
      lanes.each(cols, [&](int j) {
        const ValueAndSlope result = function(widen(x[j]) + widen(bias[j]));
        x[j] = T(result.value);
        slope[j] = T(result.slope);
      });
    });
  }
};

template <class T>
struct MultiplyInPlace {
  static constexpr const char* label = "multiply_in_place";
  int64_t count;
  T* values;
  const T* factors;

  LOCKSTEP_PORTABLE void operator()(int64_t i) const {
    values[i] = T(widen(values[i]) * widen(factors[i]));
  }
};

}  // namespace lockstep
