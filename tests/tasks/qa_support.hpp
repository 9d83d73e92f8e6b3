// Made-up model outputs for the question-answering tests.
#pragma once

#include <array>

#include "lockstep/tasks/task.hpp"

namespace lockstep::testing {

inline Batch window_of(const Dataset& data, int64_t id) { return data.batch(std::array{id}); }

// Noise, with a peak on the labels of two windows in three, as in make_qa_fixtures.py.
inline Outputs made_up_logits(const Dataset& data) {
  Outputs outputs(data.size());
  for (int64_t id = 0; id < data.size(); ++id) {
    for (int64_t i = 0; i < 2 * data.tokens(id); ++i) {
      const int64_t cell = i + (1000 * id) + 300;
      outputs[id].push_back(static_cast<float>(cell * cell % 65521 * 7919 % 65521) / 8191);
    }
    if (id % 3 == 0) continue;
    const Batch batch = window_of(data, id);
    for (const int64_t end : {0, 1}) outputs[id][(int64_t{2} * batch.labels[end]) + end] += 6;
  }
  return outputs;
}

// A model that is sure of every label.
inline Outputs perfect_logits(const Dataset& data) {
  Outputs outputs(data.size());
  for (int64_t id = 0; id < data.size(); ++id) {
    outputs[id].resize(2 * data.tokens(id));
    const Batch batch = window_of(data, id);
    for (const int64_t end : {0, 1}) outputs[id][(int64_t{2} * batch.labels[end]) + end] = 10;
  }
  return outputs;
}

}  // namespace lockstep::testing
