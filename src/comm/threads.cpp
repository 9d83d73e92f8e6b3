// Asks the system and the launcher for the facts of a thread plan, and carries the plan out.
#include "lockstep/comm/threads.hpp"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "launcher_process.hpp"
#include "lockstep/comm/thread_plan.hpp"

namespace lockstep {
namespace {

using CpuSet = std::array<cpu_set_t, 16>;  // One cpu_set_t ends at CPU 1023.

// The number that `text` starts with, or 0.
int leading_number(const char* text) {
  int value = 0;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), value);
  return value;
}

Cpus mask_of(pid_t process) {
  CpuSet set{};
  Cpus cpus;
  if (sched_getaffinity(process, sizeof set, set.data()) != 0) return cpus;
  for (int cpu = 0; cpu < static_cast<int>(8 * sizeof set); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof set, set.data())) cpus.push_back(cpu);
  }
  return cpus;
}

// Under OMP_PROC_BIND the main thread is already on its first place, so its own mask is too small.
Cpus own_mask() {
  Cpus cpus = mask_of(0);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const size_t known = cpus.size();
    cpus.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data() + known);
  }
  std::ranges::sort(cpus);
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

// A mask belongs to a thread, so those that already run have to be moved too.
bool move_process_to(const Cpus& cpus) {
  CpuSet set{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof set, set.data());
  if (sched_setaffinity(0, sizeof set, set.data()) != 0) return false;
  std::error_code ignored;
  for (const auto& task : fs::directory_iterator("/proc/self/task", ignored)) {
    sched_setaffinity(leading_number(task.path().filename().c_str()), sizeof set, set.data());
  }
  return true;
}

// Open MPI 5 tells a rank nothing of its flags. They can be read only on mpirun's own host.
bool prterun_bound_by_default() {
  const std::optional<pid_t> launcher = find_open_mpi_launcher();
  if (!launcher || std::getenv("PRTE_MCA_hwloc_default_binding_policy") != nullptr) return false;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/cmdline", *launcher)), line);
  constexpr std::array placements{"bind", "map-by", "mapping", "cpu-", "cpus-", "rankfile"};
  return line.starts_with("prterun") && std::ranges::none_of(placements, [&](const char* word) {
           return line.find(word) != std::string::npos;
         });
}

// Open MPI 4's mpirun passes each of its flags on to the ranks as a variable.
bool bound_by_default() {
  constexpr std::array placements{
      "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_bind_to_core",
      "OMPI_MCA_hwloc_base_cpu_list",       "OMPI_MCA_hwloc_base_cpu_set",
      "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_rmaps_base_cpus_per_rank",
      "OMPI_MCA_rmaps_rank_file_path",      "OMPI_MCA_orte_rankfile"};
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  const bool is_bound = is_set("PRTE_LAUNCHED") ? prterun_bound_by_default()
                                                : is_set("OMPI_MCA_orte_bound_at_launch");
  return is_bound && std::ranges::none_of(placements, is_set) && omp_get_num_places() == 0;
}

Cpus launcher_mask() {
  const std::optional<pid_t> launcher = find_open_mpi_launcher();
  return launcher ? mask_of(*launcher) : Cpus{};
}

std::optional<double> cpu_limit() {
  const std::optional<double> quota = cgroup_cpu_limit();
  // Not every cluster confines a job to the CPUs that it was given.
  const double allocated = leading_number(std::getenv("SLURM_CPUS_ON_NODE"));
  return allocated > 0 ? std::min(allocated, quota.value_or(allocated)) : quota;
}

void add_cores(const Cpus& cpus, std::map<int, Core>& core_of) {
  for (const int cpu : cpus) {
    if (core_of.contains(cpu)) continue;
    const fs::path topology = fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu);
    // A core goes by its first hardware thread, since core_id may repeat within a package.
    if (Core core; std::ifstream(topology / "physical_package_id") >> core.package &&
                   std::ifstream(topology / "thread_siblings_list") >> core.id) {
      core_of[cpu] = core;
    }
  }
}

NodeFacts gather_facts(const Communicator& node) {
  NodeFacts facts{.cpu_limit = cpu_limit()};
  std::string mine;
  for (const int cpu : own_mask()) mine += fmt::format("{} ", cpu);
  for (const std::string& text : node.all_gather(mine)) {
    std::istringstream numbers(text);
    Cpus& mask = facts.masks.emplace_back();
    for (int cpu = 0; numbers >> cpu;) mask.push_back(cpu);
    add_cores(mask, facts.core_of);
  }
  if (bound_by_default()) facts.launcher_mask = launcher_mask();
  add_cores(facts.launcher_mask, facts.core_of);
  return facts;
}

}  // namespace

std::vector<int> allowed_cpus() { return own_mask(); }

ThreadShare claim_threads(const Communicator& node, int requested) {
  NodeFacts facts = gather_facts(node);
  ThreadPlan plan = plan_threads(facts, node.rank());
  if (!plan.new_mask.empty() && !move_process_to(plan.new_mask)) {
    facts.launcher_mask.clear();
    plan = plan_threads(facts, node.rank());
  }

  ThreadShare share = plan.share;
  const int from_variable = leading_number(std::getenv("OMP_NUM_THREADS"));
  if (requested > 0 || from_variable > 0) {
    share = requested > 0 ? ThreadShare{requested, "as requested"}
                          : ThreadShare{from_variable, "from OMP_NUM_THREADS"};
    if (share.threads > plan.share.threads) share.reason += ", with only " + plan.share.reason;
  }
  // OpenMP took its default from the mask that the process had when it was loaded.
  omp_set_dynamic(0);
  omp_set_num_threads(share.threads);
  return share;
}

}  // namespace lockstep
