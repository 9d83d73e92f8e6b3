// Checks that all ranks were given the same job. Nodes may hold different copies of a file, and
// ranks that differ would hang, or would train on a mixture and say nothing.
#pragma once

#include "lockstep/train/inputs.hpp"

namespace lockstep {

// All are collective, and throw an AgreedError that names `what` and a rank that differs.
void require_same(const Communicator& ranks, std::string_view what, const std::string& value);
// Threads and the paths of inputs may differ.
void require_same_options(const Communicator& ranks, const TrainOptions& options);
void require_same_inputs(const Communicator& ranks, const Inputs& inputs);

}  // namespace lockstep
