#include "lockstep/checkpoint/retention.hpp"

#include <algorithm>
#include <set>

#include "staging.hpp"

namespace lockstep {
namespace {

// The run's checkpoints up to where it is, newest first.
std::vector<CheckpointEntry> own_checkpoints(std::span<const CheckpointEntry> checkpoints,
                                             const Retention& retention) {
  std::vector<CheckpointEntry> own;
  for (const CheckpointEntry& entry : checkpoints) {
    if (entry.run_id == retention.run_id && entry.step <= retention.step) own.push_back(entry);
  }
  std::ranges::sort(own, std::greater(), &CheckpointEntry::step);
  return own;
}

bool lists(const std::vector<int64_t>& steps, const CheckpointEntry& entry) {
  return std::ranges::count(steps, entry.step) > 0;
}

// Whether the run no longer needs `entry` to resume.
bool is_superseded(const CheckpointEntry& entry, std::span<const CheckpointEntry> own,
                   const Retention& retention) {
  if (lists(retention.steps_in_use, entry)) return false;
  return retention.finished || std::ranges::any_of(own, [&](const CheckpointEntry& other) {
           return other.step > entry.step && other.has_optimizer;
         });
}

std::vector<CheckpointEntry> beyond_the_limit(std::vector<CheckpointEntry> own,
                                              const Retention& retention) {
  if (retention.limit <= 0 || own.empty()) return {};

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
  return own;
}

}  // namespace

std::vector<CheckpointEntry> checkpoints_to_remove(std::span<const CheckpointEntry> checkpoints,
                                                   const Retention& retention) {
  const std::vector<CheckpointEntry> own = own_checkpoints(checkpoints, retention);
  const auto is_for_stop = [&](const CheckpointEntry& entry) {
    return lists(retention.saved_for_stop, entry) && entry.step != retention.best_step;
  };
  std::vector<CheckpointEntry> counted = own;
  std::erase_if(counted, is_for_stop);
  std::vector<CheckpointEntry> doomed = beyond_the_limit(std::move(counted), retention);
  for (const CheckpointEntry& entry : own) {
    if (is_for_stop(entry) && is_superseded(entry, own, retention)) doomed.push_back(entry);
  }
  std::ranges::sort(doomed, {}, &CheckpointEntry::step);
  return doomed;
}

std::vector<CheckpointEntry> apply_retention(const fs::path& output_dir,
                                             const Retention& retention) {
  std::vector<CheckpointEntry> removed =
      checkpoints_to_remove(list_checkpoints(output_dir), retention);
  for (const CheckpointEntry& entry : removed) discard_folder(entry.folder);
  return removed;
}

std::vector<CheckpointEntry> checkpoints_to_lose_optimizer(
    std::span<const CheckpointEntry> checkpoints, const Retention& retention) {
  const std::vector<CheckpointEntry> own = own_checkpoints(checkpoints, retention);
  std::vector<CheckpointEntry> losers;
  int64_t resumable = 0;
  for (const CheckpointEntry& entry : own) {
    if (!entry.has_optimizer) continue;
    const bool is_old =
        ++resumable > retention.keep_optimizer_last && retention.keep_optimizer_last > 0;
    if ((is_old && !lists(retention.steps_in_use, entry)) ||
        (lists(retention.optimizer_saved_for_stop, entry) &&
         is_superseded(entry, own, retention))) {
      losers.push_back(entry);
    }
  }
  std::ranges::reverse(losers);
  return losers;
}

std::vector<CheckpointEntry> drop_old_optimizer_state(const fs::path& output_dir,
                                                      const Retention& retention) {
  std::vector<CheckpointEntry> losers =
      checkpoints_to_lose_optimizer(list_checkpoints(output_dir), retention);
  // What a link leads to is outside the output folder: the user has put it away.
  std::erase_if(losers, [](const CheckpointEntry& entry) { return is_link(entry.folder); });
  for (CheckpointEntry& entry : losers) {
    remove_tree(entry.folder / optimizer_file_name);
    entry.has_optimizer = false;
  }
  return losers;
}

}  // namespace lockstep
