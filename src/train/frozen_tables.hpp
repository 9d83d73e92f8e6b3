// Which of a model's tensors its checkpoints share, in place of each holding a copy.
#pragma once

#include <set>
#include <string>

#include "lockstep/models/translator.hpp"

namespace lockstep {

// The other families' model.h5 holds every weight, as the scripts that read it expect.
inline bool shares_frozen_tensors(const Model& model) { return model.task == translation_task; }

// By their names in a checkpoint.
inline std::set<std::string> shared_frozen_tensors(const Model& model) {
  std::set<std::string> names;
  for (const auto& group : model.groups) {
    if (!shares_frozen_tensors(model) || group->trainable || !group->saved) continue;
    for (const Slot& slot : group->slots) names.insert(model.saved_prefix + slot.name);
  }
  return names;
}

}  // namespace lockstep
