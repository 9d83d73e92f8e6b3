// A recurrent decoder's attention in one step. A row is one sequence, with one query for all of its
// source's words. No weights are kept, so the memory does not grow with source times target.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

// The queries of a step, and the words that each one sees.
template <class T>
struct SourceQueries {
  int cols;
  const T* queries;          // [rows, cols]
  const int32_t* sequences;  // [rows]
  // Sequence s has the words from bounds[s * spacing] up to the entry after that.
  const int32_t* bounds;
  int spacing;
  const T* memory;  // A row for each word, as `keys` has.
  // If set, a score is scorer . tanh(query + key), and otherwise query . memory.
  const T* keys;
  const T* scorer;
  int64_t stride;  // From one word's row to the next.

  LOCKSTEP_PORTABLE int64_t first_word(int64_t row) const {
    return bounds[sequences[row] * spacing];
  }
  LOCKSTEP_PORTABLE int64_t end_word(int64_t row) const {
    return bounds[(sequences[row] * spacing) + 1];
  }
  LOCKSTEP_PORTABLE float score(int64_t row, int64_t word, auto lanes) const {
    const T* const query = queries + (row * cols);
    const T* const key = (keys != nullptr ? keys : memory) + (word * stride);
    if (keys == nullptr) {
      return lanes.sum(cols, [&](int j) { return widen(query[j]) * widen(key[j]); });
    }
    return lanes.sum(
        cols, [&](int j) { return widen(scorer[j]) * fast_tanh(widen(query[j]) + widen(key[j])); });
  }
};

// context = softmax(scores) memory, in one pass: the sums shrink whenever a higher score turns up.
// A source of no words gives zeros.
template <class T>
struct AttendToSource {
  static constexpr const char* label = "attend_to_source";
  int64_t rows;
  SourceQueries<T> source;
  float* sums;  // [rows, cols] of scratch
  T* contexts;
  float* log_totals;  // [rows]: of the exponentials of the scores.
  int32_t* attended;  // If set, by sequence: the position that has the highest score.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const int cols = source.cols;
    const int64_t first = source.first_word(row);
    const int64_t end = source.end_word(row);
    float* const sum = sums + (row * cols);
    lanes.each(cols, [&](int j) { sum[j] = 0; });
    float top = 0;
    float total = 0;
    int64_t best = first;
    for (int64_t word = first; word < end; ++word) {
      const float score = source.score(row, word, lanes);
      if (word == first) top = score;
      const bool is_top = score > top;
      const float lesser = fast_exp(-std::fabs(score - top));
      const float shrink = is_top ? lesser : 1.0F;
      const float weight = is_top ? 1.0F : lesser;
      const T* const state = source.memory + (word * source.stride);
      lanes.each(cols, [&](int j) { sum[j] = (sum[j] * shrink) + (weight * widen(state[j])); });
      total = (total * shrink) + weight;
      top = is_top ? score : top;
      best = is_top ? word : best;
    }
    if (first == end) total = 1;
    const float inverse = 1 / total;
    lanes.each(cols, [&](int j) { contexts[(row * cols) + j] = T(sum[j] * inverse); });
    if (!lanes.is_first()) return;
    log_totals[row] = top + std::log(total);
    if (attended != nullptr) attended[source.sequences[row]] = static_cast<int32_t>(best - first);
  }
};

// With p = softmax(scores), d_score = p (d_context . memory - d_context . context). All four
// gradients are added to.
template <class T>
struct AttendToSourceBackward {
  static constexpr const char* label = "attend_to_source_backward";
  int64_t rows;
  SourceQueries<T> source;
  const T* contexts;
  const float* log_totals;
  const T* d_contexts;
  float* sums;  // [rows, cols] of scratch
  T* d_queries;
  T* d_memory;
  T* d_keys;        // These two only if there are keys.
  float* d_scorer;  // [rows, cols]: each row's share.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const int cols = source.cols;
    const int64_t at = row * cols;
    const T* const query = source.queries + at;
    const T* const d_context = d_contexts + at;
    float* const d_query = sums + at;
    const auto along = [&](const T* values) {
      return lanes.sum(cols, [&](int j) { return widen(d_context[j]) * widen(values[j]); });
    };
    const float mean = along(contexts + at);
    lanes.each(cols, [&](int j) { d_query[j] = widen(d_queries[at + j]); });
    const int64_t end = source.end_word(row);
    for (int64_t word = source.first_word(row); word < end; ++word) {
      const int64_t place = word * source.stride;
      const T* const state = source.memory + place;
      T* const d_state = d_memory + place;
      const float weight = fast_exp(source.score(row, word, lanes) - log_totals[row]);
      const float d_score = weight * (along(state) - mean);
      if (source.keys == nullptr) {
        lanes.each(cols, [&](int j) {
          d_query[j] += d_score * widen(state[j]);
          d_state[j] =
              T(widen(d_state[j]) + (weight * widen(d_context[j])) + (d_score * widen(query[j])));
        });
        continue;
      }
      lanes.each(cols, [&](int j) {
        const float feature = fast_tanh(widen(query[j]) + widen(source.keys[place + j]));
        const float d_sum = d_score * widen(source.scorer[j]) * (1 - (feature * feature));
        d_query[j] += d_sum;
        d_keys[place + j] = T(widen(d_keys[place + j]) + d_sum);
        d_scorer[at + j] += d_score * feature;
        d_state[j] = T(widen(d_state[j]) + (weight * widen(d_context[j])));
      });
    }
    lanes.each(cols, [&](int j) { d_queries[at + j] = T(d_query[j]); });
  }
};

}  // namespace lockstep
