// What the doctor knows of each rank, and what it concludes from that.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lockstep/comm/launch.hpp"

namespace lockstep {

struct RankFacts {
  std::string host;
  int node = 0;           // The first rank that shares this one's memory.
  std::vector<int> cpus;  // Where it may run.
  int threads = 1;
  std::vector<std::string> gpus;  // The identities of those that it sees.
  bool uses_gpu = false;
  std::string device;  // With the kernels that run on it.
  std::string libraries;
  int64_t free_memory = 0;
  int64_t allocated_cpus = 0;         // What Slurm gave the job on this node; 0 elsewhere.
  bool limits_locked_memory = false;  // On a node with an InfiniBand or like adapter.
};

struct JobFacts {
  LaunchFacts launch;
  std::string scheduler;        // "Slurm job 12"; empty outside a job.
  int64_t allocated_ranks = 0;  // 0 if the scheduler does not say.
  bool end_is_known = false;
  bool lacks_keepalives = false;
};

struct Finding {
  bool is_problem = false;  // Training would fail. Otherwise it would waste time or be at risk.
  std::string text;         // What is wrong; what to do.
};
using Findings = std::vector<Finding>;

Findings diagnose(const JobFacts& job, std::span<const RankFacts> ranks);

// The ranks of each node, in the order of the nodes' first ranks.
std::vector<std::vector<int>> ranks_by_node(std::span<const RankFacts> ranks);

// "0-3,8", from rising numbers.
std::string as_ranges(std::span<const int> numbers);

}  // namespace lockstep
