#include "lockstep/comm/mpi_runtime.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "job_end.hpp"
#include "launcher_process.hpp"
#include "lockstep/base/fault_point.hpp"
#include "lockstep/comm/launch.hpp"
#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {
namespace {

// Defaults only: a value that the user has set stays. Other MPI libraries do not read them.
void set_open_mpi_defaults() {
  // Without a launcher, Open MPI would otherwise start a daemon, and fail if there is no ssh.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", /*replace=*/0);
  // Shared file pointers go unused. The first kind overflows a buffer on a long path. The second
  // prints errors once another run without a launcher has removed the folder that they share.
  setenv("OMPI_MCA_sharedfp", "^lockedfile,sm", /*replace=*/0);
}

}  // namespace

MpiRuntime::MpiRuntime() {
  set_open_mpi_defaults();
  const LaunchFacts launch = launch_facts();
  const MpiLibrary library = mpi_library();
  check_before_mpi_init(launch, library);
  // Open MPI 4 would take a lone process in a Slurm step for a rank of srun's, and die.
  if (launch.needs_no_launcher()) unsetenv("SLURM_NODELIST");
  // A write past the file size limit then fails with an error, which the ranks can agree on.
  std::signal(SIGXFSZ, SIG_IGN);
  fault_point("mpi-init");
  const WaitingUnderDeadline waiting = await_ranks_unwatched("the other ranks in MPI_Init");
  int provided = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided) != MPI_SUCCESS) {
    throw RunError("MPI could not be started");
  }
  check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  try {
    check_after_mpi_init(launch, library, world().size());
  } catch (const InputError&) {
    MPI_Finalize();
    throw;
  }
}

MpiRuntime::~MpiRuntime() {
  std::fflush(nullptr);  // The launcher may drop what is written after MPI_Finalize.
  fault_point("mpi-finalize");
  const WaitingUnderDeadline waiting = await_ranks_unwatched("the other ranks in MPI_Finalize");
  if (MPI_Finalize() != MPI_SUCCESS) print_error("MPI_Finalize failed");
}

Communicator MpiRuntime::world() const {
  return Communicator(std::make_unique<Communicator::Handle>(Communicator::Handle{MPI_COMM_WORLD}));
}

void MpiRuntime::abort_job(std::string_view message, int exit_code,
                           const std::function<void()>& before_abort) const {
  end_job(message, exit_code, before_abort, /*mpi_runs=*/true);
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "an unknown host";
}

}  // namespace lockstep
