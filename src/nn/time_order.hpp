// One side's tokens as a recurrence takes them: every sequence's first, then every second, and so
// on. The longest sequence leads, so those that go on are always the first rows of the step before,
// and nothing is padded.
//
// A matrix of states has a row for each sequence to start from, and then one for each token.
#pragma once

#include "lockstep/nn/tape.hpp"

namespace lockstep {

struct TimeStep {
  Range rows;    // Among the tokens.
  Range before;  // Among the states: those that the step reads,
  Range after;   // and those that it writes.
};

// It is a view of the batch and the arena, of which it takes the same for any lengths.
class TimeOrder {
 public:
  // `reversed` runs through each sequence from its end.
  TimeOrder(Pass& pass, Side side, bool reversed = false);

  int64_t rows() const { return lengths_.tokens(); }
  int64_t starts() const { return lengths_.count(); }
  int64_t states() const { return starts() + rows(); }
  // How many sequences are longer than this. Their ranks count from 0.
  int64_t running(int64_t time = 0) const;
  Range all_rows() const { return {0, rows()}; }
  Range all_after() const { return {starts(), states()}; }

  void each_step(const auto& visit) const {
    for (int64_t time = 0, first = 0; first < rows(); first += running(time++)) {
      visit(step_at(time, first));
    }
  }
  void each_step_from_last(const auto& visit) const {
    for (int64_t time = longest_ - 1, first = rows(); time >= 0; --time) {
      first -= running(time);
      visit(step_at(time, first));
    }
  }

  // The same masks, for the rows from `first` on.
  Dropout dropout(Dropout of_tokens, int64_t first = 0) const;

  // On the device.
  const int32_t* tokens() const { return tokens_; }        // By row: its place in the batch.
  const int32_t* previous() const { return previous_; }    // By row: the state before it.
  const int32_t* sequences() const { return sequences_; }  // By rank: its place in the batch.
  const int32_t* last() const { return last_; }            // By rank: its last state.

 private:
  TimeStep step_at(int64_t time, int64_t first) const;

  Sequences lengths_;
  int longest_ = 0;
  const int32_t* tokens_ = nullptr;
  const int32_t* previous_ = nullptr;
  const int32_t* sequences_ = nullptr;
  const int32_t* last_ = nullptr;
  const int32_t* examples_ = nullptr;
  const int32_t* positions_ = nullptr;
};

}  // namespace lockstep
