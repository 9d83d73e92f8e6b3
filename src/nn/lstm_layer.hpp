// One LSTM layer's way through a batch. Whoever runs it gives the memory and the order of steps.
#pragma once

#include "lockstep/nn/recurrent.hpp"
#include "time_order.hpp"

namespace lockstep {

// All rows are in time order.
struct LstmLayer {
  const LstmWeights* weights;
  Tensor inputs;  // [tokens, the first columns of the input weights]
  Tensor gates;   // [tokens, 4 * width]: products, then the gates, and at last their gradients.
  Tensor hidden;  // [states, width]
  Tensor cells;

  // Begins these rows' gates with their inputs' share.
  void project(const Tape& tape, Range rows) const;
  void step(const Tape& tape, const TimeStep& step) const;

  // d_hidden: [states, width], whose rows before the step are added to. d_cells: [ranks, width].
  void step_back(const Tape& tape, const TimeStep& step, const Tensor& d_hidden,
                 const Tensor& d_cells) const;
  // For rows that have stepped back.
  void input_gradient(const Tape& tape, Range rows, const Tensor& d_inputs) const;
  // Once all have, with one product for each matrix.
  void add_weight_gradients(const Tape& tape, const TimeOrder& order) const;
};

// The words' vectors in time order, after dropout.
Tensor gather_inputs(const Tape& tape, const TimeOrder& order, const Tensor& words,
                     const Dropout& mask);
// The backward of that and of the layer's projection. It comes last, and overwrites the inputs.
void scatter_input_gradient(const Tape& tape, const TimeOrder& order, const LstmLayer& layer,
                            const Dropout& mask, const Tape::Target& d_words);
// [tokens, width]: what each row found in `states`.
Tensor gather_previous(const Tape& tape, const TimeOrder& order, const Tensor& states);
Tensor take_zeros(const Tape& tape, DType dtype, int64_t rows, int64_t cols);

}  // namespace lockstep
