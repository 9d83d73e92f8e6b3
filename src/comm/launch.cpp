#include "lockstep/comm/launch.hpp"

#include <unistd.h>

#include <sstream>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/user_words.hpp"

namespace lockstep {
namespace {

bool has_variable(const char* name) { return !environment_text(name).empty(); }

std::string launch_remedy(const LaunchFacts& launch) {
  if (launch.starter == Starter::srun && !launch.has_pmix) {
    return "use 'srun --mpi=pmix' if 'srun --mpi=list' has it, and otherwise 'mpirun' in srun's "
           "place";
  }
  return fmt::format("start it with that library's own 'mpirun -np {}'{}, or with lockstep-launch",
                     launch.processes,
                     launch.starter == Starter::other_mpi ? " (see 'which mpirun')" : "");
}

InputError separate_worlds(const LaunchFacts& launch, const MpiLibrary& library) {
  return InputError(
      "{} started {} processes, which {} cannot join into one job; {}. For separate copies, "
      "start each with 'mpirun -np 1'",
      describe(launch), launch.processes, library.version, launch_remedy(launch));
}

bool is_on_path(const std::string& program) {
  std::istringstream folders(environment_text("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access(fmt::format("{}/{}", folder, program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

// MpiRuntime spares a lone process its daemon, unless the user has asked for one.
void check_daemon_can_start() {
  const std::string isolated = lower_case(environment_text("OMPI_MCA_ess_singleton_isolated"));
  const bool wants_daemon = isolated == "0" || isolated == "false" || isolated == "no";
  const bool has_agent = has_variable("OMPI_MCA_plm_rsh_agent") || has_variable("OMPI_MCA_plm") ||
                         has_variable("SLURM_JOBID") || has_variable("PBS_JOBID") ||
                         is_on_path("ssh") || is_on_path("rsh");
  if (wants_daemon && !has_agent) {
    throw InputError(
        "OMPI_MCA_ess_singleton_isolated={} makes Open MPI start a daemon, which needs ssh or rsh "
        "on the PATH; unset that variable",
        isolated);
  }
}

}  // namespace

LaunchFacts launch_facts() {
  const LaunchFacts alone{.has_pmix = has_variable("PMIX_RANK"),
                          .in_slurm_step = has_variable("SLURM_STEP_ID")};
  const auto started_by = [&](Starter starter, int64_t processes) {
    return LaunchFacts{starter, processes, alone.has_pmix, alone.in_slurm_step};
  };
  // Innermost first: each of these may itself run in a step of srun's, and inherit its variables.
  if (const auto size = environment_number("OMPI_COMM_WORLD_SIZE")) {
    return started_by(Starter::open_mpi, *size);
  }
  if (const auto size = environment_number("WORLD_SIZE");
      size > 1 && !alone.has_pmix && has_variable("RANK") && has_variable("LOCAL_RANK")) {
    return started_by(Starter::torch, *size);
  }
  const auto tasks = environment_number("SLURM_STEP_NUM_TASKS");
  for (const char* name : {"PMI_SIZE", "MV2_COMM_WORLD_SIZE"}) {
    // srun --mpi=pmi2 sets PMI_SIZE too. Hydra, the launcher of MPICH and Intel MPI, adds its own.
    if (const auto size = environment_number(name);
        size && (!tasks || has_variable("MPI_LOCALNRANKS"))) {
      return started_by(Starter::other_mpi, *size);
    }
  }
  // Under srun --pty, only the first task has the shell that this was typed into.
  if (tasks && (alone.has_pmix || !has_variable("SLURM_PTY_PORT"))) {
    return started_by(Starter::srun, *tasks);
  }
  return alone;
}

std::string describe(const LaunchFacts& launch) {
  switch (launch.starter) {
    case Starter::open_mpi:
      return "Open MPI's mpirun";
    case Starter::other_mpi:
      return "the launcher of MPICH, Intel MPI or MVAPICH";
    case Starter::srun:
      return launch.has_pmix ? "srun with PMIx" : "srun without PMIx";
    case Starter::torch:
      return "torchrun, accelerate or deepspeed";
    case Starter::none:
      break;
  }
  return launch.has_pmix ? "a launcher with PMIx" : "no launcher";
}

void check_before_mpi_init(const LaunchFacts& launch, const MpiLibrary& library) {
  // Open MPI 5 and other libraries start anyway, and the world's size then tells.
  if (library.open_mpi_major == 0 || library.open_mpi_major >= 5) return;
  if (launch.has_pmix || launch.starter == Starter::open_mpi) return;
  if (launch.processes == 1) {
    check_daemon_can_start();
  } else if (launch.in_slurm_step &&
             !(launch.starter == Starter::srun && library.has_slurm_pmi())) {
    throw separate_worlds(launch, library);
  }
}

void check_after_mpi_init(const LaunchFacts& launch, const MpiLibrary& library, int world_size) {
  if (world_size == 1 && launch.processes > 1) throw separate_worlds(launch, library);
}

}  // namespace lockstep
