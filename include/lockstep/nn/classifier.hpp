// Classifying each sequence by its first token, whose row is the batch's target side.
#pragma once

#include "lockstep/nn/tape.hpp"

namespace lockstep {

// [sequences, width], on the target side.
Var first_rows(Var x);

// x in new memory, for an op that overwrites its input while x is still needed.
Var copy_of(Var x);

// logits: [sequences, classes]. Writes each sequence's cross-entropy to the pass, if the batch has
// labels.
void class_loss(Var logits);

// values: [sequences, 1]. The same for each one's squared distance from its label.
void regression_loss(Var values);

}  // namespace lockstep
