#include "survey.hpp"

#include <omp.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "libraries.hpp"
#include "lockstep/base/environment.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "lockstep/comm/threads.hpp"
#include "lockstep/device/host_memory.hpp"
#include "lockstep/train/allocation.hpp"
#include "lockstep/train/gpu_choice.hpp"

namespace lockstep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankFacts, host, node, cpus, threads, gpus, uses_gpu, device,
                                   libraries, free_memory, allocated_cpus, limits_locked_memory)

namespace {

bool limits_locked_memory() {
  std::error_code absent;
  rlimit limit{};
  return !fs::is_empty("/sys/class/infiniband", absent) && !absent &&
         getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < (rlim_t{1} << 30);
}

RankFacts own_facts(const Launcher& launcher, int node) {
  const bool uses_gpu = launcher.stream().space() == Space::cuda;
  return {.host = host_name(),
          .node = node,
          .cpus = allowed_cpus(),
          .threads = omp_get_max_threads(),
          .gpus = survey_gpus().visible,
          .uses_gpu = uses_gpu,
          .device = fmt::format("{}: {}", launcher.stream().device_name(), launcher.describe()),
          .libraries = library_versions() + (uses_gpu ? ", " + gpu_library_versions() : ""),
          .free_memory = available_host_bytes().value_or(0),
          .allocated_cpus = environment_number("SLURM_CPUS_ON_NODE").value_or(0),
          .limits_locked_memory = limits_locked_memory()};
}

int64_t lines_of_node_file() {
  std::ifstream nodes(environment_text("PBS_NODEFILE"));
  return std::count(std::istreambuf_iterator<char>(nodes), {}, '\n');
}

}  // namespace

JobFacts survey_job(Log& log) {
  JobFacts job{.launch = launch_facts()};
  if (const std::string slurm = environment_text("SLURM_JOB_ID"); !slurm.empty()) {
    job.scheduler = "Slurm job " + slurm;
    job.allocated_ranks = environment_number("SLURM_NTASKS").value_or(0);
  } else if (const std::string pbs = environment_text("PBS_JOBID"); !pbs.empty()) {
    job.scheduler = "PBS job " + pbs;
    job.allocated_ranks = lines_of_node_file();
  }
  job.lacks_keepalives = job.launch.starter == Starter::open_mpi &&
                         mpi_library().open_mpi_major < 5 &&
                         !environment_number("OMPI_MCA_oob_tcp_keepalive_time");
  log.info("launch:      {}", describe(job.launch));
  if (job.scheduler.empty()) return job;

  const auto end = allocation_end();
  job.end_is_known = end.has_value();
  const std::chrono::duration<double> left =
      end ? *end - std::chrono::system_clock::now() : std::chrono::seconds(0);
  log.info("allocation:  {}{}{}", job.scheduler, was_requeued() ? ", requeued" : "",
           end ? fmt::format(", {} left", format_duration(std::max(0.0, left.count()))) : "");
  return job;
}

std::vector<RankFacts> survey_ranks(const Worker& worker) {
  std::string first_on_node = std::to_string(worker.ranks.rank());
  worker.ranks.split_by_node().broadcast(first_on_node);
  std::string mine;
  worker.ranks.agree(
      [&] { mine = nlohmann::json(own_facts(worker.launcher, std::stoi(first_on_node))).dump(); });
  std::vector<RankFacts> ranks;
  for (const std::string& text : worker.ranks.gather(mine)) {
    ranks.push_back(nlohmann::json::parse(text).get<RankFacts>());
  }
  return ranks;
}

}  // namespace lockstep
