// Attention over sequences laid end to end. The scores are computed in tiles and never stored.
#pragma once

#include <span>

#include "lockstep/kernels/dropout.hpp"

namespace lockstep {

struct Sequences {
  std::span<const int32_t> offsets;         // [sequences + 1], in host memory
  const int32_t* device_offsets = nullptr;  // The same, where kernels can read it.

  int64_t count() const { return std::ssize(offsets) - 1; }
  int length(int64_t index) const { return offsets[index + 1] - offsets[index]; }
  int64_t tokens() const { return offsets.back(); }
};

// [tokens, heads * head_size] inside rows that may be wider, as those of a fused QKV product are.
struct HeadRows {
  void* data = nullptr;
  int64_t stride = 0;  // In elements.
};

// out = dropout(softmax(scale * query key^T)) value, for each sequence and head. A sequence with
// queries has at least one key. The mask of query t and head h is dropout.row(t, h)(key's
// position).
struct Attention {
  DType dtype = DType::f32;
  Sequences queries;
  Sequences keys;
  int heads = 1;
  int key_heads = 1;  // Divides `heads`; neighbouring query heads share one.
  int head_size = 0;
  bool causal = false;  // The last query sees the last key; there are no fewer keys than queries.
  float scale = 1;
  Dropout dropout;
  HeadRows query;
  HeadRows key;
  HeadRows value;
  HeadRows out;
  float* log_sums = nullptr;  // [query tokens, heads]: each softmax's log-sum-exp

  // Of the forward. The backward takes 2.5 times as many, since it computes the scores again.
  double flops() const {
    double pairs = 0;
    for (int64_t i = 0; i < queries.count(); ++i) {
      const double asked = queries.length(i);
      pairs += asked * (keys.length(i) - (causal ? (asked - 1) / 2 : 0));
    }
    return 4 * pairs * heads * head_size;
  }
};

// The gradients of query, key and value are overwritten. The forward's `out` and `log_sums` must
// still hold its results.
struct AttentionGradients {
  HeadRows out;
  HeadRows query;
  HeadRows key;
  HeadRows value;
  float* scratch = nullptr;  // [query tokens, heads]
};

}  // namespace lockstep
