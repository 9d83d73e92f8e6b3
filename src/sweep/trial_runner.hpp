// Runs one trial on a group of ranks.
#pragma once

#include "coordinator_link.hpp"

namespace lockstep {

// Collective over the context's ranks. A failure that they agree on goes into `trial`, which is
// complete on their root only.
void run_trial(const RunContext& group, const SweepPlan& plan, CoordinatorLink& link, Trial& trial);

}  // namespace lockstep
