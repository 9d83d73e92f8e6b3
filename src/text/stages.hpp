// Sequences of stages. A tokenizer comes with a downloaded model, so their number is bounded, and
// so is what they make of a text: forty that each double it would fill any memory.
#pragma once

#include "lockstep/base/error.hpp"
#include "spec.hpp"

namespace lockstep::text {

// The stages that `sequence` lists under `key`, with those of inner sequences in their place.
inline void list_stages(const Spec& sequence, std::string_view key, std::vector<Spec>& stages) {
  constexpr size_t most_stages = 1000;
  const Spec list = sequence[key];
  for (size_t i = 0; i < list.size(); ++i) {
    const Spec stage = list.at(i);
    if (stage.is_object() && stage["type"].string() == "Sequence") {
      list_stages(stage, key, stages);
    } else {
      if (stages.size() == most_stages) list.fail("there are more than 1,000 stages");
      stages.push_back(stage);
    }
  }
}

inline std::vector<Spec> stages_in(const Spec& sequence, std::string_view key) {
  std::vector<Spec> stages;
  list_stages(sequence, key, stages);
  return stages;
}

// NFKD makes at most 18 characters of one.
inline void check_growth(size_t before, size_t after) {
  if (after <= 64 * (before + 64)) return;
  throw InputError("the tokenizer makes a text more than 64 times as long");
}

}  // namespace lockstep::text
