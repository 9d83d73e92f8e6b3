// Some columns of a weight matrix, as a linear map of their own. A product with two inputs side by
// side is then two products, and the inputs need not be joined.
#pragma once

#include "lockstep/kernels/product.hpp"
#include "lockstep/nn/parameters.hpp"
#include "typed_launch.hpp"

namespace lockstep {

class WeightColumns {
 public:
  WeightColumns(const Tape& tape, const Parameter& weights, Range cols)
      : launcher_(tape.launcher()), weights_(weights), cols_(cols), stride_(weights.value().cols) {}
  WeightColumns(const Tape& tape, const Parameter& weights)
      : WeightColumns(tape, weights, {0, weights.value().cols}) {}

  // out = in W^T, or out += that.
  void apply(const Tensor& in, const Tensor& out, bool add = false) const {
    launcher_.multiply(
        {.a = in, .b = values(), .out = out, .transpose_b = true, .add = add, .b_stride = stride_});
  }
  // d_in = d_out W, or d_in += that.
  void pull_back(const Tensor& d_out, const Tensor& d_in, bool add = false) const {
    launcher_.multiply({.a = d_out, .b = values(), .out = d_in, .add = add, .b_stride = stride_});
  }
  void add_gradient(const Tensor& in, const Tensor& d_out) const {
    if (!weights_.trainable()) return;
    launcher_.multiply({.a = d_out,
                        .b = in,
                        .out = columns_of(weights_.gradient(), cols_),
                        .transpose_a = true,
                        .add = true,
                        .out_stride = stride_});
  }

 private:
  Tensor values() const { return columns_of(weights_.value(), cols_); }

  Launcher& launcher_;
  const Parameter& weights_;
  Range cols_;
  int64_t stride_;
};

inline void add_bias_gradient(const Tape& tape, const Parameter& bias, const Tensor& d_out) {
  const Temporaries temporaries(tape);
  if (bias.trainable()) add_column_sums(tape, d_out, bias.gradient());
}

}  // namespace lockstep
