// Metrics as JSON, and Trainer's result files.
#pragma once

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"
#include "lockstep/base/metrics.hpp"

namespace lockstep {

// An object in the metrics' order. Counts are integers; a value that is not finite is null.
Json metrics_to_json(const Metrics& metrics);
Metrics metrics_from_json(const Json& object);

// Writes <split>_results.json, and merges the metrics into all_results.json.
void write_results(const fs::path& folder, const std::string& split, const Metrics& metrics);

}  // namespace lockstep
