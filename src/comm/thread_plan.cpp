#include "lockstep/comm/thread_plan.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

Core core_of(const NodeFacts& node, int cpu) {
  const auto found = node.core_of.find(cpu);
  return found != node.core_of.end() ? found->second : Core{.package = -1, .id = cpu};
}

std::set<Core> cores_in(const NodeFacts& node, const Cpus& mask) {
  std::set<Core> cores;
  for (const int cpu : mask) cores.insert(core_of(node, cpu));
  return cores;
}

int limit_per_rank(const NodeFacts& node) {
  if (!node.cpu_limit) return INT32_MAX;
  return std::max(1, static_cast<int>(*node.cpu_limit / static_cast<double>(node.masks.size())));
}

// A core that k ranks may run on counts as 1/k for each of them.
ThreadShare share_in_place(const NodeFacts& node, int rank) {
  const std::set<Core> mine = cores_in(node, node.masks[rank]);
  std::map<Core, int> users;
  int64_t sharers = 0;
  for (const Cpus& mask : node.masks) {
    bool shares = false;
    for (const Core& core : cores_in(node, mask)) {
      if (!mine.contains(core)) continue;
      ++users[core];
      shares = true;
    }
    sharers += shares ? 1 : 0;
  }
  double share = 1e-6;  // Three thirds must make one.
  for (const auto& [core, count] : users) share += 1.0 / count;
  const std::string cores = counted(std::ssize(mine), "core");
  return {std::max(1, static_cast<int>(share)),
          sharers > 1 ? fmt::format("{} shared by {} ranks", cores, sharers)
                      : fmt::format("{} for this rank", cores)};
}

// Deals the launcher's cores out in runs, which keeps a rank on one package where that is possible.
std::optional<ThreadPlan> widen(const NodeFacts& node, int rank) {
  const auto pinned = [&](const Cpus& mask) { return cores_in(node, mask).size() == 1; };
  if (!std::ranges::all_of(node.masks, pinned)) return std::nullopt;
  const std::set<Core> cores = cores_in(node, node.launcher_mask);
  const int64_t ranks = std::ssize(node.masks);
  const int64_t each = std::ssize(cores) / ranks;
  if (each < 2 || limit_per_rank(node) < 2) return std::nullopt;

  const std::set<Core> mine(std::next(cores.begin(), rank * each),
                            std::next(cores.begin(), (rank + 1) * each));
  ThreadPlan plan{
      .share = {static_cast<int>(each),
                fmt::format("{} for {}, widened from mpirun's one core a rank",
                            counted(std::ssize(cores), "core"), counted(ranks, "rank"))}};
  std::ranges::copy_if(node.launcher_mask, std::back_inserter(plan.new_mask),
                       [&](int cpu) { return mine.contains(core_of(node, cpu)); });
  return plan;
}

// Version 2 keeps "QUOTA PERIOD" in one file, version 1 in two. No quota is "max" or -1.
std::optional<double> quota_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

ThreadPlan plan_threads(const NodeFacts& node, int rank) {
  ThreadPlan plan = widen(node, rank).value_or(ThreadPlan{.share = share_in_place(node, rank)});
  if (node.cpu_limit && limit_per_rank(node) < plan.share.threads) {
    plan.share = {limit_per_rank(node), fmt::format("a limit of {:g} CPU{} for {}", *node.cpu_limit,
                                                    *node.cpu_limit == 1 ? "" : "s",
                                                    counted(std::ssize(node.masks), "rank"))};
  }
  return plan;
}

std::optional<double> cgroup_cpu_limit(const fs::path& root) {
  std::optional<double> lowest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // ID:CONTROLLERS:PATH
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(line.substr(second + 1)).relative_path();;
         group = group.parent_path()) {
      const std::optional<double> quota = quota_in(mount / group);
      if (quota && (!lowest || *quota < *lowest)) lowest = quota;
      if (group.empty()) break;
    }
  }
  return lowest;
}

}  // namespace lockstep
