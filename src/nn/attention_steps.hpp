// A recurrent decoder's attention on its way through a batch, up to the product that mixes the
// context with the decoder's state.
#pragma once

#include "lockstep/nn/recurrent.hpp"
#include "time_order.hpp"

namespace lockstep {

// Views of memory that the decoder gives. But for the source's, rows are the target's in time
// order.
struct AttentionSteps {
  const AttentionWeights* weights;
  const int32_t* sequences;  // By rank.
  Tensor memory;             // [source tokens, width]: the encoder's states.
  Tensor keys;               // The same shape, for an MLP.
  Tensor hidden;             // The decoder's top layer.
  Tensor queries;            // `hidden` itself for a plain dot product.
  Tensor contexts;
  Tensor log_totals;  // f32, one a row
  Tensor mixed;       // The result.

  // Makes the keys. A cache gains them and the memory, and is what the steps then read.
  void begin(const Tape& tape) const;
  void step(const Tape& tape, Range rows) const;

  // Of the tensors of the same names.
  struct Gradients {
    Tensor memory;
    Tensor hidden;
    Tensor mixed;
    Tensor queries;
    Tensor keys;
    Tensor scorer;  // f32, a row for each rank
  };
  // Takes memory for the last three. The first two will be added to.
  Gradients begin_backward(const Tape& tape, Gradients given) const;
  void step_back(const Tape& tape, Range rows, const Gradients& d) const;
  void finish_backward(const Tape& tape, const Gradients& d) const;
};

}  // namespace lockstep
