// The loss of span prediction: the mean of the cross-entropies of a sequence's start and end.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

// A row is a sequence, and the softmax runs over its tokens.
template <class T>
struct SpanLoss {
  static constexpr const char* label = "span_loss";
  int64_t rows;
  const int32_t* offsets;  // [rows + 1]
  const int32_t* labels;   // [rows, 2]
  const T* logits;         // [tokens, 2]
  float* losses;           // [rows]
  T* d_logits;             // May be null.
  float weight;            // Of one row's loss in the loss that is differentiated.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const int length = offsets[row + 1] - offsets[row];
    float loss = 0;
    for (int side = 0; side < 2; ++side) {
      const int64_t first = (2 * int64_t{offsets[row]}) + side;
      const auto logit = [&](int j) { return widen(logits[first + (2 * int64_t{j})]); };
      const int answer = labels[(2 * row) + side];
      const float top = lanes.max(length, logit);
      const float total = lanes.sum(length, [&](int j) { return fast_exp(logit(j) - top); });
      loss += (top - logit(answer)) + std::log(total);
      if (d_logits == nullptr) continue;
      lanes.each(length, [&](int j) {
        const float slope = (fast_exp(logit(j) - top) / total) - (j == answer ? 1.0F : 0.0F);
        d_logits[first + (2 * int64_t{j})] = T(0.5F * weight * slope);
      });
    }
    if (lanes.is_first()) losses[row] = 0.5F * loss;
  }
};

}  // namespace lockstep
