// One `lockstep train` command from start to end: train, evaluate, predict.
#pragma once

#include "lockstep/train/session.hpp"

namespace lockstep {

// Collective over the context's ranks.
void run_job(const RunContext& context, const TrainOptions& options);

}  // namespace lockstep
