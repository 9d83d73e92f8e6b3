#include "lockstep/checkpoint/retention.hpp"

#include <algorithm>
#include <set>

#include "staging.hpp"

namespace lockstep {

std::vector<CheckpointEntry> checkpoints_to_remove(std::span<const CheckpointEntry> checkpoints,
                                                   const Retention& retention) {
  std::vector<CheckpointEntry> own;
  for (const CheckpointEntry& entry : checkpoints) {
    if (entry.run_id == retention.run_id && entry.step <= retention.step) own.push_back(entry);
  }
  if (retention.limit <= 0 || own.empty()) return {};
  std::ranges::sort(own, std::greater(), &CheckpointEntry::step);

  std::set<int64_t> kept;
  for (const CheckpointEntry& entry : own) {
    if (entry.step == retention.best_step) kept.insert(entry.step);
  }
  const bool best_alone = retention.finished && retention.limit == 1 && !kept.empty();
  if (!best_alone) {
    kept.insert(own.front().step);
    const auto resumable = std::ranges::find_if(own, &CheckpointEntry::has_optimizer);
    if (resumable != own.end()) kept.insert(resumable->step);
  }
  for (const CheckpointEntry& entry : own) {
    if (std::ssize(kept) < retention.limit) kept.insert(entry.step);
  }
  kept.insert(retention.steps_in_use.begin(), retention.steps_in_use.end());

  std::erase_if(own, [&](const CheckpointEntry& entry) { return kept.contains(entry.step); });
  std::ranges::reverse(own);
  return own;
}

std::vector<CheckpointEntry> apply_retention(const fs::path& output_dir,
                                             const Retention& retention) {
  std::vector<CheckpointEntry> removed =
      checkpoints_to_remove(list_checkpoints(output_dir), retention);
  for (const CheckpointEntry& entry : removed) discard_folder(entry.folder);
  return removed;
}

}  // namespace lockstep
