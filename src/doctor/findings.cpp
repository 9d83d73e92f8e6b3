#include "lockstep/doctor/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// Something that may be wrong on many nodes is said once, for the first of them.
using NodeCheck = std::string (*)(std::span<const RankFacts> node);

std::set<int> cpus_of(std::span<const RankFacts> node) {
  std::set<int> cpus;
  for (const RankFacts& rank : node) cpus.insert(rank.cpus.begin(), rank.cpus.end());
  return cpus;
}

// Ranks whose CPUs all lie within one rank's have only those between them.
std::string crowded_cpus(std::span<const RankFacts> node) {
  for (const RankFacts& outer : node) {
    int64_t threads = 0;
    for (const RankFacts& rank : node) {
      if (std::ranges::includes(outer.cpus, rank.cpus)) threads += rank.threads;
    }
    if (threads > std::ssize(outer.cpus)) {
      return fmt::format(
          "{} share {}, which can slow a step a hundredfold; start fewer ranks, unset "
          "OMP_NUM_THREADS and --threads, or bind each rank to more cores",
          counted(threads, "thread"), counted(std::ssize(outer.cpus), "CPU"));
    }
  }
  return "";
}

std::string unreachable_cpus(std::span<const RankFacts> node) {
  const int64_t reached = std::ssize(cpus_of(node));
  // A rank that is bound to one hardware thread of each core loses nothing.
  if (node.front().uses_gpu || 2 * reached >= node.front().allocated_cpus) return "";
  return fmt::format(
      "the ranks are bound to {} of the job's {} CPUs; give srun --cpus-per-task, which it does "
      "not always take from sbatch",
      reached, node.front().allocated_cpus);
}

std::string idle_gpus(std::span<const RankFacts> node) {
  std::set<std::string> gpus;
  for (const RankFacts& rank : node) gpus.insert(rank.gpus.begin(), rank.gpus.end());
  if (!node.front().uses_gpu || gpus.size() <= node.size()) return "";
  return fmt::format("{} of {} GPUs would be idle; start one rank for each GPU",
                     gpus.size() - node.size(), gpus.size());
}

std::string limited_locked_memory(std::span<const RankFacts> node) {
  if (std::ranges::none_of(node, &RankFacts::limits_locked_memory)) return "";
  return "locked memory is limited, so InfiniBand may fail or fall back to TCP; put 'ulimit -l "
         "unlimited' in the job script, or ask the site to raise the limit";
}

void check_nodes(std::span<const RankFacts> ranks, Findings& findings) {
  const std::vector<std::vector<int>> nodes = ranks_by_node(ranks);
  for (const NodeCheck check : {crowded_cpus, unreachable_cpus, idle_gpus, limited_locked_memory}) {
    std::vector<std::string> hosts;
    std::string first;
    for (const std::vector<int>& members : nodes) {
      std::vector<RankFacts> node;
      node.reserve(members.size());
      for (const int rank : members) node.push_back(ranks[rank]);
      const std::string fault = check(node);
      if (!fault.empty()) hosts.push_back(node.front().host);
      if (first.empty()) first = fault;
    }
    if (!hosts.empty())
      findings.push_back({.text = fmt::format("on {}, {}", join(hosts, 3), first)});
  }
}

void check_alike(std::span<const RankFacts> ranks, std::string RankFacts::* member,
                 std::string_view consequence, Findings& findings) {
  const RankFacts& root = ranks.front();
  const auto other = std::ranges::find_if(
      ranks, [&](const RankFacts& rank) { return rank.*member != root.*member; });
  if (other == ranks.end()) return;
  findings.push_back({.text = fmt::format("rank {} on {} has {}, but rank 0 on {} has {}; {}",
                                          other - ranks.begin(), other->host, (*other).*member,
                                          root.host, root.*member, consequence)});
}

void check_job(const JobFacts& job, std::span<const RankFacts> ranks, Findings& findings) {
  if (job.allocated_ranks > std::ssize(ranks)) {
    findings.push_back(
        {.text = fmt::format("{} has room for {} ranks, and this launch has {}; start it with "
                             "lockstep-launch, or ask for fewer",
                             job.scheduler, job.allocated_ranks, ranks.size())});
  }
  if (!job.scheduler.empty() && !job.end_is_known) {
    findings.push_back({.text = fmt::format("the end of {} is not known; if it has a time limit, "
                                            "give train --max_time so that it saves before then",
                                            job.scheduler)});
  }
  if (job.lacks_keepalives && ranks_by_node(ranks).size() > 1) {
    findings.push_back(
        {.text = "mpirun could outlive a lost node by a quarter of an hour; start it with "
                 "lockstep-launch, which sets its keepalives"});
  }
}

}  // namespace

Findings diagnose(const JobFacts& job, std::span<const RankFacts> ranks) {
  Findings findings;
  check_job(job, ranks, findings);
  check_nodes(ranks, findings);
  check_alike(ranks, &RankFacts::libraries, "load the same modules on every node", findings);
  check_alike(ranks, &RankFacts::device,
              "each step waits for the slower, so ask for nodes of one kind", findings);
  return findings;
}

std::vector<std::vector<int>> ranks_by_node(std::span<const RankFacts> ranks) {
  std::map<int, std::vector<int>> members;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) members[ranks[rank].node].push_back(rank);
  std::vector<std::vector<int>> nodes;
  nodes.reserve(members.size());
  for (auto& [first, node] : members) nodes.push_back(std::move(node));
  return nodes;
}

std::string as_ranges(std::span<const int> numbers) {
  std::string text;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", first > 0 ? "," : "", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

}  // namespace lockstep
