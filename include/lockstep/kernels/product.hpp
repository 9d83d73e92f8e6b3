// A matrix product.
#pragma once

#include "lockstep/device/tensor.hpp"

namespace lockstep {

// out = op(a) op(b), or out += that, summed in f32. `a` and `b` have one type; `out` has it or f32.
struct Product {
  Tensor a;
  Tensor b;
  Tensor out;
  bool transpose_a = false;
  bool transpose_b = false;
  bool add = false;

  int64_t depth() const { return transpose_a ? a.rows : a.cols; }
  double flops() const { return 2 * static_cast<double>(out.count() * depth()); }
};

}  // namespace lockstep
