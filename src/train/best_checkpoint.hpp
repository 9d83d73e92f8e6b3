// Makes sure, when a run resumes, that the best model it remembers can still be loaded.
#pragma once

#include "lockstep/train/run_state.hpp"
#include "lockstep/train/session.hpp"

namespace lockstep {

// Collective. Points `state.best` at where its checkpoint is now, for the folder may have moved.
// If that is to be loaded but is gone or damaged, the best step with a sound checkpoint stands in.
void find_best_again(const RunContext& context, const BestModelOptions& options,
                     const std::string& metric, const fs::path& resumed, RunState& state);

}  // namespace lockstep
