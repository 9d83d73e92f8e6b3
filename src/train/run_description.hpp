// What the reports say a run is. No access token or API key is in it.
#pragma once

#include "lockstep/report/run_record.hpp"
#include "lockstep/train/inputs.hpp"

namespace lockstep {

RunDescription describe_run(const RunContext& context, const TrainOptions& options,
                            const Inputs& inputs, std::string id);

// A script may also have put the token or the key into another flag, such as --metric_command.
std::string without_secrets(std::string text, const TrainOptions& options);

}  // namespace lockstep
