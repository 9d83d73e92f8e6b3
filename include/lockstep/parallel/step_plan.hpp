// The static schedule of one training step. Every rank derives the same one.
#pragma once

#include <cstdint>
#include <vector>

#include "lockstep/models/model.hpp"

namespace lockstep {

struct Action {
  enum class Kind : uint8_t { begin, forward, backward, reduce };

  Kind kind;
  int index;  // The micro-batch to begin, the unit to run, or the group to reduce.

  bool operator==(const Action&) const = default;
};

// A group is reduced once a step, as soon as the last backward that uses it is done.
std::vector<Action> plan_step(const Model& model, int micro_batches);

}  // namespace lockstep
