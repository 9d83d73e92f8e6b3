// Tells one run from another by the settings that shape its weights.
#pragma once

#include "lockstep/train/inputs.hpp"
#include "lockstep/train/run_state.hpp"

namespace lockstep {

inline constexpr const char* best_metric_setting = "best-model metric";

// Length, intervals and layout are left out: a run may be continued with others.
RunSettings settings_of(const TrainOptions& options, const Inputs& inputs);

// One "seed was 1 and is now 2" for each difference.
std::vector<std::string> differences(const RunSettings& before, const RunSettings& now);

}  // namespace lockstep
