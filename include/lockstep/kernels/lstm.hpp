// One step of an LSTM, after its matrix products. A row is one sequence.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

// The gates lie in PyTorch's order: input, forget, candidate, output.
//   cell = forget * cell before + input * candidate;  hidden = output * tanh(cell)
template <class T>
struct LstmForward {
  static constexpr const char* label = "lstm_forward";
  int64_t rows;
  int cols;
  T* gates;  // [rows, 4, cols]: the products, which the gates' values replace.
  const T* input_bias;
  const T* hidden_bias;
  const T* cells_before;
  T* cells;
  T* hidden;

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    T* const gate = gates + (row * 4 * cols);
    const int64_t at = row * cols;
    const auto biased = [&](int k) {
      return widen(gate[k]) + widen(input_bias[k]) + widen(hidden_bias[k]);
    };
    lanes.each(cols, [&](int j) {
      const float input = sigmoid(biased(j));
      const float forget = sigmoid(biased(cols + j));
      const float candidate = fast_tanh(biased((2 * cols) + j));
      const float output = sigmoid(biased((3 * cols) + j));
      const float cell = (forget * widen(cells_before[at + j])) + (input * candidate);
      gate[j] = T(input);
      gate[cols + j] = T(forget);
      gate[(2 * cols) + j] = T(candidate);
      gate[(3 * cols) + j] = T(output);
      cells[at + j] = T(cell);
      hidden[at + j] = T(output * fast_tanh(cell));
    });
  }
};

template <class T>
struct LstmBackward {
  static constexpr const char* label = "lstm_backward";
  int64_t rows;
  int cols;
  T* gates;  // The gates' values, which the gradient of the products replaces.
  const T* cells_before;
  const T* cells;
  const T* d_hidden;
  T* d_cells;  // Of `cells`, and afterwards of `cells_before`.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    T* const gate = gates + (row * 4 * cols);
    const int64_t at = row * cols;
    lanes.each(cols, [&](int j) {
      const float input = widen(gate[j]);
      const float forget = widen(gate[cols + j]);
      const float candidate = widen(gate[(2 * cols) + j]);
      const float output = widen(gate[(3 * cols) + j]);
      const float squashed = fast_tanh(widen(cells[at + j]));
      const float d_out = widen(d_hidden[at + j]);
      const float d_cell =
          flush_faded(widen(d_cells[at + j]) + (d_out * output * (1 - (squashed * squashed))));
      gate[j] = T(flush_faded(d_cell * candidate * input * (1 - input)));
      gate[cols + j] = T(flush_faded(d_cell * widen(cells_before[at + j]) * forget * (1 - forget)));
      gate[(2 * cols) + j] = T(flush_faded(d_cell * input * (1 - (candidate * candidate))));
      gate[(3 * cols) + j] = T(flush_faded(d_out * squashed * output * (1 - output)));
      d_cells[at + j] = T(d_cell * forget);
    });
  }

  // A gradient that fades over many steps would bring slow subnormal numbers into the products.
  LOCKSTEP_PORTABLE static float flush_faded(float x) { return std::fabs(x) < 1e-26F ? 0.0F : x; }
};

}  // namespace lockstep
