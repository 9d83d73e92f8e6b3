// How much disk a run will take, and how much there is.
#pragma once

#include <optional>

#include "lockstep/base/files.hpp"

namespace lockstep {

struct DiskPlan {
  int64_t model_bytes = 0;      // Of one model.h5.
  int64_t optimizer_bytes = 0;  // Of one optimizer.h5.
  int64_t final_model_bytes = 0;
  int64_t small_files_bytes = 0;  // Config, tokenizer and state, which go with every model.
  int64_t saves = 0;              // The checkpoints that are still to be written.
  int64_t save_total_limit = 0;
  int64_t keep_optimizer_last = 0;
  bool save_only_model = false;
  bool keeps_best = false;
  // What a resumed run already has in the folder, and how many of those have optimizer state.
  int64_t held_checkpoints = 0;
  int64_t held_optimizers = 0;
  int64_t frozen_bytes = 0;  // Of the frozen.h5 that the checkpoints share.
  int64_t report_bytes = 0;  // Of metrics.jsonl and report.html.
};

// The most that the output folder grows by, wherever the best step falls. A new checkpoint is whole
// before an old one goes, so this is more than what the run leaves.
int64_t peak_disk_need(const DiskPlan& plan);

struct FreeSpace {
  int64_t bytes = 0;
  bool is_quota = false;  // The user's quota is the limit, and not the disk.

  bool operator==(const FreeSpace&) const = default;
};

// What this user may still write in `folder`, which need not exist yet. Absent if the file system
// does not say. Quotas that only a server knows, as on NFS, are not seen.
std::optional<FreeSpace> free_space(const fs::path& folder);

}  // namespace lockstep
