// The share of a named tensor that one rank writes.
#pragma once

#include "lockstep/data/weight_source.hpp"

namespace lockstep {

// Every rank lists the same tensors in the same order. Over the ranks, the parts of a tensor cover
// it exactly once, in rank order; a rank's part may be empty.
struct TensorPart {
  TensorInfo info;
  int64_t first = 0;  // Where in the whole tensor `values` begins, in elements.
  Tensor values;      // In host or device memory.
};

}  // namespace lockstep
