// The metrics of a user's own scorer, --metric_command.
#pragma once

#include "lockstep/base/files.hpp"
#include "lockstep/base/metrics.hpp"
#include "lockstep/config/train_options.hpp"

namespace lockstep {

// Runs the command on a file of predictions. Its metrics join `metrics`, or replace those of the
// same name. If it fails or prints anything else, or if this rank is asked to stop
// meanwhile, a RunError quotes its output.
void add_command_metrics(const TextEvaluationOptions& options, const fs::path& predictions,
                         Metrics& metrics);

}  // namespace lockstep
