#include "lockstep/checkpoint/prune.hpp"

#include <algorithm>
#include <map>

#include "foreign_checkpoint.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/folders.hpp"
#include "lockstep/checkpoint/output_lock.hpp"

namespace lockstep {
namespace {

// A link, or one of several names of a file, frees nothing.
int64_t bytes_freed(const CheckpointEntry& entry) {
  const fs::path file = entry.folder / optimizer_file_name;
  std::error_code ignored;
  return is_link(file) || fs::hard_link_count(file, ignored) != 1 ? 0 : size_on_disk(file);
}

fs::path output_folder_of(const fs::path& folder) {
  return is_checkpoint(folder) ? fs::canonical(folder).parent_path() : folder;
}

// `named` itself, and its run's other checkpoints beside it.
std::vector<CheckpointEntry> with_its_run(const CheckpointEntry& named) {
  std::vector<CheckpointEntry> entries{named};
  for (const CheckpointEntry& entry : list_checkpoints(output_folder_of(named.folder))) {
    if (entry.run_id == named.run_id && !fs::equivalent(entry.folder, named.folder)) {
      entries.push_back(entry);
    }
  }
  return entries;
}

std::string why_passed_over(const fs::path& folder) {
  if (const auto foreign = recognize_foreign(folder)) {
    return fmt::format("{} wrote it, and Lockstep cannot verify its weights: {}", foreign->writer(),
                       foreign->verdict());
  }
  return is_link(folder) ? "it is a link; name it to prune it"
                         : "it is damaged or not Lockstep's; see 'lockstep inspect'";
}

void require_own_checkpoints(const fs::path& folder) {
  if (!is_folder(folder)) throw InputError("{}: there is no such folder", folder.string());
  if (is_checkpoint(folder)) return;
  const std::vector<CheckpointEntry> entries = list_checkpoints(folder);
  if (std::ranges::any_of(entries, [](const auto& entry) { return entry.run_id.has_value(); })) {
    return;
  }
  if (entries.empty() && !recognize_foreign(folder)) {
    throw InputError("{}: the folder holds no checkpoint", folder.string());
  }
  // One checkpoint speaks for all, so it has to be one that must not be touched, if there is any.
  fs::path example = entries.empty() ? folder : entries.back().folder;
  for (const CheckpointEntry& entry : entries) {
    const auto foreign = recognize_foreign(entry.folder);
    if (foreign && foreign->kind == FolderKind::deepspeed_ungathered) example = entry.folder;
  }
  throw InputError("{}: nothing is deleted, because {}", example.string(),
                   why_passed_over(example));
}

void verify_kept(const PrunePlan& plan) {
  for (const CheckpointEntry& entry : plan.kept) {
    if (std::ranges::count(plan.dropped, entry.run_id, &CheckpointEntry::run_id) == 0) continue;
    try {
      verify_checkpoint(entry.folder);
    } catch (const InputError& error) {
      throw InputError(
          "nothing is deleted, because {} would be kept and is damaged; delete its optimizer.h5 "
          "and prune again: {}",
          entry.folder.string(), error.what());
    }
  }
}

}  // namespace

PrunePlan plan_pruning(const fs::path& folder, int64_t keep_optimizer_last) {
  const bool is_one = is_checkpoint(folder);
  std::vector<CheckpointEntry> entries =
      is_one ? with_its_run(describe_checkpoint(folder)) : list_checkpoints(folder);
  std::ranges::stable_sort(entries, std::greater(), &CheckpointEntry::step);

  PrunePlan plan;
  std::map<std::string, int64_t> resumable;  // By run.
  for (const CheckpointEntry& entry : entries) {
    if (entry.run_id && !entry.has_optimizer) continue;
    if (entry.run_id && ++resumable[*entry.run_id] <= keep_optimizer_last) {
      plan.kept.push_back(entry);
    } else if (is_one ? entry.folder == folder : entry.run_id && !is_link(entry.folder)) {
      plan.dropped.push_back(entry);
      plan.bytes += bytes_freed(entry);
    } else if (!is_one) {
      plan.passed_over.push_back(entry.folder);
    }
  }
  return plan;
}

void prune(const fs::path& folder, const PruneOptions& options, Log& log) {
  require_own_checkpoints(folder);
  std::optional<OutputLock> lock;
  // A checkpoint that was renamed and put away is in no job's output folder.
  if (const fs::path output = output_folder_of(folder);
      !options.dry_run && !list_checkpoints(output).empty()) {
    lock.emplace(output, "wait for it to end, or train with --keep_optimizer_last");
    if (lock->warning()) log.warn("{}", *lock->warning());
  }
  const PrunePlan plan = plan_pruning(folder, options.keep_optimizer_last);
  if (!options.dry_run) verify_kept(plan);

  for (const fs::path& other : plan.passed_over) {
    log.info("{} is left alone, because {}", other.string(), why_passed_over(other));
  }
  for (const CheckpointEntry& entry : plan.kept) {
    log.info("{} stays resumable (--keep_optimizer_last {})", entry.folder.string(),
             options.keep_optimizer_last);
  }
  for (const CheckpointEntry& entry : plan.dropped) {
    const fs::path file = entry.folder / optimizer_file_name;
    const int64_t bytes = bytes_freed(entry);
    if (!options.dry_run) remove_tree(file);
    log.info("{} {} ({})", options.dry_run ? "would remove" : "removed", file.string(),
             format_bytes(bytes));
  }
  if (plan.dropped.empty()) {
    log.info("nothing to free{}",
             plan.kept.empty() ? "" : "; --keep_optimizer_last 0 would keep nothing resumable");
  } else {
    log.info("{} {}; every checkpoint keeps its weights", options.dry_run ? "would free" : "freed",
             format_bytes(plan.bytes));
  }
}

}  // namespace lockstep
