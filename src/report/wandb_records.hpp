// The Record messages of the wandb client's wandb_internal.proto, and the file that holds them.
#pragma once

#include "lockstep/report/wandb.hpp"

namespace lockstep {

using WandbRecords = std::vector<std::string>;

// The run with its config, and Trainer's x-axis.
WandbRecords opening_records(const WandbSettings& settings, const RunDescription& run,
                             double start_time);
// A row of the history, and the change to the summary.
WandbRecords row_records(const Observation& observation, int64_t row);
// `folder` holds the artifact's files, whose digests are known. Its metadata come from `all`.
std::string artifact_record(const WandbSettings& settings, const Artifact& artifact,
                            const fs::path& folder, Observations all);
WandbRecords closing_records(const RunEnding& ending);

// The bytes that add the records to a .wandb file of `file_size` bytes, which may be none.
std::string framed_for_wandb(const WandbRecords& records, int64_t file_size);

}  // namespace lockstep
