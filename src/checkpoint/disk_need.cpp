#include "lockstep/checkpoint/disk_need.hpp"

#include <fcntl.h>
#include <sys/quota.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "lockstep/base/paths.hpp"

namespace lockstep {
namespace {

// At most this much is in the run's checkpoints after `saves` more, and retention.
int64_t bytes_held(const DiskPlan& plan, int64_t saves) {
  int64_t models = plan.held_checkpoints + saves;
  int64_t optimizers = plan.held_optimizers + (plan.save_only_model ? 0 : saves);
  if (saves > 0 && plan.save_total_limit > 0) {
    // The newest, the best and the newest resumable stay whatever the limit.
    const bool resumable_is_older = plan.save_only_model && plan.held_optimizers > 0;
    const int64_t protected_ones = 1 + (plan.keeps_best ? 1 : 0) + (resumable_is_older ? 1 : 0);
    models = std::min(models, std::max(plan.save_total_limit, protected_ones));
  }
  if (saves > 0 && plan.keep_optimizer_last > 0) {
    optimizers = std::min(optimizers, plan.keep_optimizer_last);
  }
  return (models * (plan.model_bytes + plan.small_files_bytes)) +
         (std::min(models, optimizers) * plan.optimizer_bytes);
}

// quotactl_fd (Linux 5.14) takes any folder, where quotactl wants the block device.
std::optional<int64_t> quota_left([[maybe_unused]] const fs::path& folder) {
#ifdef SYS_quotactl_fd
  const int descriptor = open(folder.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  dqblk quota{};
  const bool answered =
      syscall(SYS_quotactl_fd, descriptor, QCMD(Q_GETQUOTA, USRQUOTA), geteuid(), &quota) == 0;
  close(descriptor);
  const uint64_t blocks = quota.dqb_bhardlimit != 0 ? quota.dqb_bhardlimit : quota.dqb_bsoftlimit;
  const uint64_t limit = blocks * QIF_DQBLKSIZE;
  if (answered && limit != 0) return limit - std::min<uint64_t>(limit, quota.dqb_curspace);
#endif
  return std::nullopt;
}

}  // namespace

int64_t peak_disk_need(const DiskPlan& plan) {
  const int64_t before = bytes_held(plan, 0);
  int64_t peak = bytes_held(plan, plan.saves) + plan.final_model_bytes + plan.small_files_bytes;
  if (plan.saves > 0) {
    const int64_t checkpoint = plan.model_bytes + plan.small_files_bytes +
                               (plan.save_only_model ? 0 : plan.optimizer_bytes);
    // What is held can shrink only at the first save, so the first or the last is the worst.
    peak = std::max(peak, std::max(before, bytes_held(plan, plan.saves - 1)) + checkpoint);
  }
  return peak - before + plan.report_bytes +
         (plan.saves > 0 && plan.held_checkpoints == 0 ? plan.frozen_bytes : 0);
}

std::optional<FreeSpace> free_space(const fs::path& folder) {
  std::error_code ignored;
  fs::path nearest = fs::absolute(folder, ignored);
  while (!is_there(nearest) && nearest.has_relative_path()) nearest = nearest.parent_path();
  struct statvfs disk{};
  if (statvfs(nearest.c_str(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  const auto on_disk = static_cast<int64_t>(disk.f_bavail * disk.f_frsize);
  const std::optional<int64_t> allowed = quota_left(nearest);
  if (allowed && *allowed < on_disk) return FreeSpace{.bytes = *allowed, .is_quota = true};
  return FreeSpace{.bytes = on_disk};
}

}  // namespace lockstep
