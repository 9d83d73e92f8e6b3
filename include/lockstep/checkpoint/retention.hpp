// Decides which checkpoints to remove and which lose their optimizer state, and does both.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep {

struct Retention {
  std::string run_id;
  // Where the run is. Later checkpoints date from before it resumed, and are neither counted nor
  // removed: otherwise they would push out the one that was just saved.
  int64_t step = INT64_MAX;
  int64_t limit = 0;  // save_total_limit, which counts the best; 0 keeps all.
  std::optional<int64_t> best_step;
  std::vector<int64_t> steps_in_use;  // Being read or uploaded; kept on top of the limit.
  bool finished = false;
  int64_t keep_optimizer_last = 0;  // How many stay resumable; 0 is all.
  // Saved only so that a stopped run could resume: the whole checkpoint, which the limit does not
  // count, or its optimizer state. Either goes once the run has a later one or has finished.
  std::vector<int64_t> saved_for_stop;
  std::vector<int64_t> optimizer_saved_for_stop;
};

// Never another run's, the best, one in use, the newest or the newest that can be resumed, except
// that a finished run with a limit of 1 keeps only its best. By rising step.
std::vector<CheckpointEntry> checkpoints_to_remove(std::span<const CheckpointEntry> checkpoints,
                                                   const Retention& retention);

// Local, for the holder of the OutputLock. A folder is renamed before it is emptied, so that half
// a checkpoint is never seen. Returns what was removed.
std::vector<CheckpointEntry> apply_retention(const fs::path& output_dir,
                                             const Retention& retention);

// All but the run's newest `keep_optimizer_last` resumable checkpoints. Never another run's or one
// in use. By rising step.
std::vector<CheckpointEntry> checkpoints_to_lose_optimizer(
    std::span<const CheckpointEntry> checkpoints, const Retention& retention);

// Local, for the holder of the OutputLock, after apply_retention(). Returns the checkpoints that it
// made model-only.
std::vector<CheckpointEntry> drop_old_optimizer_state(const fs::path& output_dir,
                                                      const Retention& retention);

}  // namespace lockstep
