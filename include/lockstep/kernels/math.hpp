// Scalar functions for kernels. They have no branches or library calls, so that loops vectorize.
#pragma once

#include <cmath>
#include <cstdint>

#include "lockstep/device/dtype.hpp"

namespace lockstep {

template <class T>
LOCKSTEP_PORTABLE float widen(T value) {
  return static_cast<float>(value);
}

// e^x for x up to 88, within 2 ulp. Below e^-60 it gives 0, which keeps the slow subnormal numbers
// out of the products that follow.
LOCKSTEP_PORTABLE float fast_exp(float x) {
#ifdef __CUDA_ARCH__
  return expf(x);
#else
  // e^x = 2^n e^r with |r| <= ln(2)/2. Adding 1.5 * 2^23 rounds, and leaves n in the low bits.
  const float clamped = x < -60.0F ? -60.0F : x;
  const float shifted = (clamped * 1.44269504F) + 0x1.8p23F;
  const float n = shifted - 0x1.8p23F;
  const float r = (clamped - (n * 0.693359375F)) + (n * 2.12194440e-4F);
  float series = 1.0F / 5040;
  series = (series * r) + (1.0F / 720);
  series = (series * r) + (1.0F / 120);
  series = (series * r) + (1.0F / 24);
  series = (series * r) + (1.0F / 6);
  series = (series * r) + 0.5F;
  series = (series * r) + 1;
  series = (series * r) + 1;
  const float result = series * float_of((bits_of(shifted) + 127) << 23);
  return x < -60.0F ? 0.0F : result;
#endif
}

LOCKSTEP_PORTABLE float sigmoid(float x) {
  const float small = fast_exp(-std::fabs(x));
  return (x < 0 ? small : 1.0F) / (1 + small);
}

// Near 0, where the quotient would lose its leading digits, it takes Taylor's series.
LOCKSTEP_PORTABLE float fast_tanh(float x) {
  const float size = std::fabs(x);
  const float small = fast_exp(-2 * size);
  const float far = (1 - small) / (1 + small);
  const float square = x * x;
  float series = 62.0F / 2835;
  series = (series * square) - (17.0F / 315);
  series = (series * square) + (2.0F / 15);
  series = (series * square) - (1.0F / 3);
  series = (series * square) + 1;
  const float signed_far = x < 0 ? -far : far;
  return size < 0.25F ? x * series : signed_far;
}

enum class Activation : uint8_t { none, relu, gelu, gelu_tanh, silu, tanh };

struct ValueAndSlope {
  float value;
  float slope;
};

template <Activation kind>
LOCKSTEP_PORTABLE ValueAndSlope activate(float x) {
  if constexpr (kind == Activation::relu) {
    return {x < 0 ? 0.0F : x, x > 0 ? 1.0F : 0.0F};
  } else if constexpr (kind == Activation::gelu) {
    // x Phi(x), with the normal tail from Abramowitz and Stegun 26.2.17 (error below 7.5e-8).
    const float density = 0.398942280F * fast_exp(-0.5F * x * x);
    const float t = 1 / (1 + (0.2316419F * std::fabs(x)));
    float series = 1.330274429F;
    series = (series * t) - 1.821255978F;
    series = (series * t) + 1.781477937F;
    series = (series * t) - 0.356563782F;
    series = (series * t) + 0.319381530F;
    const float tail = density * series * t;
    const float below = x < 0 ? tail : 1 - tail;
    return {x * below, below + (x * density)};
  } else if constexpr (kind == Activation::gelu_tanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2u).
    const float gate = sigmoid(1.595769122F * x * (1 + (0.044715F * x * x)));
    const float inner_slope = 1.595769122F * (1 + (0.134145F * x * x));
    return {x * gate, gate * (1 + (x * (1 - gate) * inner_slope))};
  } else if constexpr (kind == Activation::silu) {
    const float gate = sigmoid(x);
    return {x * gate, gate * (1 + (x * (1 - gate)))};
  } else if constexpr (kind == Activation::tanh) {
    const float value = fast_tanh(x);
    return {value, 1 - (value * value)};
  } else {
    return {x, 1};
  }
}

}  // namespace lockstep
