// Chooses a rank's CPUs and thread count from facts about its node, and finds those facts.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/comm/threads.hpp"

namespace lockstep {

using Cpus = std::vector<int>;  // The system's numbers for hardware threads, rising.

struct Core {
  int package = 0;
  int id = 0;
  auto operator<=>(const Core&) const = default;
};

struct NodeFacts {
  std::vector<Cpus> masks;      // Where each rank of the node may run now.
  std::map<int, Core> core_of;  // A CPU that is not listed is a core of its own.
  // Where the launcher may run, if it bound the ranks without being asked to; otherwise empty.
  Cpus launcher_mask;
  std::optional<double> cpu_limit;  // For the whole node: a cgroup's quota or Slurm's allocation.
};

struct ThreadPlan {
  ThreadShare share;
  Cpus new_mask;  // Empty if the rank stays where it is.
};

// One thread for each physical core: a second one on a core slows matrix products down.
ThreadPlan plan_threads(const NodeFacts& node, int rank);

// The lowest CPU quota on this process's control groups and their parents, in version 1 or 2.
// `root` is where /proc and /sys are.
std::optional<double> cgroup_cpu_limit(const fs::path& root = "/");

}  // namespace lockstep
