#include "lockstep/comm/thread_plan.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "support/files.hpp"

namespace lockstep {
namespace {

Cpus cpus(int begin, int end) {
  Cpus result(end - begin);
  std::iota(result.begin(), result.end(), begin);
  return result;
}

int threads_of(const NodeFacts& node, int rank = 0) {
  return plan_threads(node, rank).share.threads;
}

// Two packages of four cores, numbered alternately; CPUs n and n + 8 are one core.
std::map<int, Core> two_packages() {
  std::map<int, Core> core_of;
  for (int cpu = 0; cpu < 16; ++cpu) core_of[cpu] = {.package = cpu % 2, .id = cpu % 8};
  return core_of;
}

TEST(ThreadPlan, UnboundRanksShareTheCores) {
  const NodeFacts node{.masks = std::vector(3, cpus(0, 6))};
  EXPECT_EQ(threads_of(node, 2), 2);
  EXPECT_EQ(plan_threads(node, 0).share.reason, "6 cores shared by 3 ranks");
  EXPECT_EQ(threads_of({.masks = std::vector(4, cpus(0, 2))}), 1);
}

TEST(ThreadPlan, OnlyRanksOnTheSameCoresCount) {
  const NodeFacts node{.masks = {cpus(0, 8), cpus(8, 16), cpus(0, 8)},
                       .launcher_mask = cpus(0, 16)};
  EXPECT_EQ(threads_of(node, 0), 4);
  EXPECT_EQ(threads_of(node, 1), 8);
  EXPECT_TRUE(plan_threads(node, 0).new_mask.empty());
}

TEST(ThreadPlan, HardwareThreadsOfOneCoreCountOnce) {
  EXPECT_EQ(threads_of({.masks = {cpus(0, 16)}, .core_of = two_packages()}), 8);
}

TEST(ThreadPlan, ADefaultBindingIsWidenedPackageByPackage) {
  const NodeFacts node{
      .masks = {{0, 8}, {2, 10}}, .core_of = two_packages(), .launcher_mask = cpus(0, 16)};
  EXPECT_EQ(threads_of(node), 4);
  EXPECT_EQ(plan_threads(node, 0).new_mask, (Cpus{0, 2, 4, 6, 8, 10, 12, 14}));
  EXPECT_EQ(plan_threads(node, 1).new_mask, (Cpus{1, 3, 5, 7, 9, 11, 13, 15}));
}

TEST(ThreadPlan, ABindingThatWasAskedForStays) {
  const ThreadPlan plan = plan_threads({.masks = {{0}}}, 0);
  EXPECT_EQ(plan.share.threads, 1);
  EXPECT_TRUE(plan.new_mask.empty());
}

TEST(ThreadPlan, ALimitCapsTheThreads) {
  EXPECT_EQ(threads_of({.masks = std::vector(2, cpus(0, 64)), .cpu_limit = 6.5}), 3);
  EXPECT_EQ(threads_of({.masks = {cpus(0, 64)}, .cpu_limit = 0.5}), 1);
  EXPECT_EQ(threads_of({.masks = {{0}}, .launcher_mask = cpus(0, 64), .cpu_limit = 4}), 4);
  EXPECT_EQ(threads_of({.masks = {cpus(0, 2)}, .cpu_limit = 8}), 2);
}

TEST(ThreadPlan, WidenedRanksStayApartAndInsideTheAllocation) {
  for (int cores = 1; cores <= 12; ++cores) {
    for (int ranks = 1; ranks <= cores; ++ranks) {
      NodeFacts node{.launcher_mask = cpus(4, 4 + cores)};
      for (int rank = 0; rank < ranks; ++rank) node.masks.push_back({4 + rank});
      std::set<int> taken;
      for (int rank = 0; rank < ranks; ++rank) {
        const ThreadPlan plan = plan_threads(node, rank);
        const Cpus& mask = plan.new_mask.empty() ? node.masks[rank] : plan.new_mask;
        EXPECT_EQ(plan.share.threads, cores / ranks);
        EXPECT_EQ(std::ssize(mask), plan.share.threads);
        for (const int cpu : mask)
          EXPECT_TRUE(cpu >= 4 && cpu < 4 + cores && taken.insert(cpu).second);
      }
    }
  }
}

TEST(CgroupLimit, IsTheLowestQuotaUpTheTree) {
  const testing::ScratchFolder root;
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cpu_limit(root.path()), 2.5);
}

TEST(CgroupLimit, ReadsVersionOne) {
  const testing::ScratchFolder root;
  root.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpu_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "150000\n");
  EXPECT_EQ(cgroup_cpu_limit(root.path()), 3);
}

}  // namespace
}  // namespace lockstep
