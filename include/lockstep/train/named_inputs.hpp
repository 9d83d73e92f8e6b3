// Turns the names of a data set and of models into files on this machine.
#pragma once

#include "lockstep/train/model_inputs.hpp"

namespace lockstep {

// The options, with the splits of --dataset_name in place of the files that are not given.
// Collective.
TrainOptions with_dataset_files(const RunContext& context, TrainOptions options);

// Brings into the cache all that a run with these options will ask the Hub for.
void download_inputs(const TrainOptions& options, Log& log);

}  // namespace lockstep
