// Tells one run from another by the settings that shape its weights.
#pragma once

#include "lockstep/train/inputs.hpp"
#include "lockstep/train/run_state.hpp"

namespace lockstep {

inline constexpr const char* best_metric_setting = "best-model metric";

// Length, intervals and layout are left out: a run may be continued with others.
RunSettings settings_of(const TrainOptions& options);
// Collective. Those, and the settings that depend on the model and the data.
RunSettings settings_of(const Communicator& ranks, const TrainOptions& options,
                        const Inputs& inputs);

// By content, so that the file may be moved or renamed.
std::string fingerprint(const Dataset& data);

// One "seed was 1 and is now 2" for each difference.
std::vector<std::string> differences(const RunSettings& before, const RunSettings& now);

}  // namespace lockstep
