// The loss of a language model: each token's cross-entropy, and their sum over each sequence.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

// A row is one token's logits, which are overwritten.
template <class T>
struct CrossEntropy {
  static constexpr const char* label = "cross_entropy";
  // Summed in one run, a vocabulary's many tiny terms would be rounded away after the largest.
  static constexpr int piece = 2048;
  int64_t rows;
  int cols;
  float* logits;
  const int32_t* tokens;  // [rows]: where each row's label and loss are.
  const int32_t* labels;
  float* losses;
  T* d_logits;               // May be null, or the logits' own memory if T is float.
  float weight;              // Of one row's loss in the loss that is differentiated.
  float smoothing = 0;       // The share of the label that is spread evenly over the vocabulary.
  const T* bias = nullptr;   // If set, it is added to each row's logits.
  float* correct = nullptr;  // If set, like `losses`: 1 where the label is the first top logit.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const float* const x = logits + (row * cols);
    if (bias == nullptr) {
      score(row, lanes, [&](int j) { return x[j]; });
    } else {
      score(row, lanes, [&](int j) { return x[j] + widen(bias[j]); });
    }
  }

  LOCKSTEP_PORTABLE void score(int64_t row, auto lanes, auto logit) const {
    float* const x = logits + (row * cols);
    const int answer = labels[tokens[row]];
    const float answer_logit = logit(answer);  // The reduction parts this read from the writes.
    const float top = lanes.max(cols, logit);
    if (correct != nullptr) {
      const bool is_first_top = answer_logit == top && lanes.max(answer, logit) < top;
      if (lanes.is_first()) correct[tokens[row]] = is_first_top ? 1.0F : 0.0F;
    }
    float total = 0;
    float gaps = 0;
    for (int first = 0; first < cols; first += piece) {
      const int size = cols - first < piece ? cols - first : piece;
      if (smoothing > 0) gaps += lanes.sum(size, [&](int j) { return top - logit(first + j); });
      total +=
          lanes.sum(size, [&](int j) { return x[first + j] = fast_exp(logit(first + j) - top); });
    }
    const float spread = smoothing / static_cast<float>(cols);
    const float gap = ((1 - smoothing) * (top - answer_logit)) + (spread * gaps);
    if (lanes.is_first()) losses[tokens[row]] = gap + std::log(total);
    if (d_logits == nullptr) return;
    T* const dx = d_logits + (row * cols);
    const float inverse = 1 / total;
    const float peak = (1 - smoothing) + spread;
    lanes.each(cols, [&](int j) {
      dx[j] = T(weight * ((x[j] * inverse) - (j == answer ? peak : spread)));
    });
  }
};

// For the logits that a search reads. Those of a loss get their bias in CrossEntropy.
template <class T>
struct AddToLogits {
  static constexpr const char* label = "add_to_logits";
  int64_t rows;
  int cols;
  float* logits;
  const T* bias;

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    lanes.each(cols, [&](int j) { logits[(row * cols) + j] += widen(bias[j]); });
  }
};

struct SumSequences {
  static constexpr const char* label = "sum_sequences";
  int64_t rows;
  const int32_t* offsets;  // [rows + 1]
  const float* values;     // [tokens]
  float* sums;             // [rows]

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const float* const x = values + offsets[row];
    const float sum = lanes.sum(offsets[row + 1] - offsets[row], [&](int j) { return x[j]; });
    if (lanes.is_first()) sums[row] = sum;
  }
};

}  // namespace lockstep
