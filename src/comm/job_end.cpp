#include "job_end.hpp"

#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <future>
#include <string>
#include <system_error>
#include <thread>

namespace lockstep {
namespace {

using std::chrono::seconds;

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

void end_job(std::string_view message, int exit_code, const std::function<void()>& before_abort,
             bool mpi_runs) {
  if (!message.empty()) run_until(seconds(2), [&] { print_past_stdio(message); });
  if (before_abort) run_until(seconds(4), before_abort);
  if (mpi_runs) run_until(seconds(3), [&] { MPI_Abort(MPI_COMM_WORLD, exit_code); });
  _exit(exit_code);
}

void print_past_stdio(std::string_view message) {
  const std::string text = "lockstep: " + std::string(message) + "\n";
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t put = write(STDERR_FILENO, rest.data(), rest.size());
    if (put < 0 && errno != EINTR) return;
    if (put > 0) rest.remove_prefix(put);
  }
}

}  // namespace lockstep
