#include "lockstep/comm/mpi_runtime.hpp"

#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <system_error>
#include <thread>

#include "lockstep/comm/launch.hpp"
#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {
namespace {

using std::chrono::seconds;

// Defaults only: a value that the user has set stays. Other MPI libraries do not read them.
void set_open_mpi_defaults() {
  // Without a launcher, Open MPI would otherwise start a daemon, and fail if there is no ssh.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", /*replace=*/0);
  // Shared file pointers go unused, and this kind of them overflows a buffer on a long path.
  setenv("OMPI_MCA_sharedfp", "^lockedfile", /*replace=*/0);
}

// Returns when `stage` has ended, however it ends, or at the deadline, leaving it running.
void run_until(seconds deadline, const std::function<void()>& stage) {
  const auto task = std::make_shared<std::packaged_task<void()>>(stage);
  const std::future<void> ended = task->get_future();
  try {
    std::thread([task] { (*task)(); }).detach();
  } catch (const std::system_error&) {
    (*task)();  // With no thread to be had, a stage without a deadline beats a missing one.
  }
  ended.wait_for(deadline);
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
  if (MPI_Finalize() != MPI_SUCCESS) print_error("MPI_Finalize failed");
}

Communicator MpiRuntime::world() const {
  return Communicator(std::make_unique<Communicator::Handle>(Communicator::Handle{MPI_COMM_WORLD}));
}

void MpiRuntime::abort_job(std::string_view message, int exit_code,
                           const std::function<void()>& before_abort) const {
  run_until(seconds(3), [&] { print_error(message); });
  if (before_abort) run_until(seconds(5), before_abort);
  run_until(seconds(10), [&] { MPI_Abort(MPI_COMM_WORLD, exit_code); });
  _exit(exit_code);
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "an unknown host";
}

}  // namespace lockstep
