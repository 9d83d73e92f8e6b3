#include "lockstep/comm/supervisor.hpp"

#include <cmath>
#include <csignal>

#include "job_end.hpp"
#include "launcher_process.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "mpi_post.hpp"
#include "watchdog_signals.hpp"

namespace lockstep {
namespace {

// The kernel's timer also ends a process that is stopped, or whose threads are gone. It would kill
// a suspended job as well, so it is set only when nothing is left to lose.
void kill_this_process_in(double seconds) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const itimerspec time{.it_value = {.tv_sec = std::lround(seconds)}};
  if (timer_t timer{}; timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) {
    timer_settime(timer, 0, &time, nullptr);
  }
}

bool mpi_allows_threads() {
  int level = 0;
  return MPI_Query_thread(&level) == MPI_SUCCESS && level >= MPI_THREAD_MULTIPLE;
}

}  // namespace

Supervisor::Supervisor(const Options& options)
    : options_(options),
      watchdog_(this_ranks_activity(),
                {.timeout = options.timeout,
                 .rank = rank_before_mpi(),
                 .host = host_name(),
                 .actions = {.end = [this](const Stall& stall) { end_stalled_job(stall); },
                             .show = print_past_stdio},
                 .keep_company = [file = options.log_file](const std::string& line) {
                   if (file == nullptr) return;
                   std::fprintf(file, "%s\n", line.c_str());
                   std::fflush(file);
                 }}) {
  route_signals_to(&watchdog_);
}

Supervisor::~Supervisor() { route_signals_to(nullptr); }

void Supervisor::before_abort(std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  before_abort_ = std::move(action);
}

void Supervisor::free_device() {
  const std::scoped_lock lock(mutex_);
  if (before_abort_) before_abort_();
}

void Supervisor::abort_job(std::string_view message, int exit_code) {
  // The watchdog's own abort makes collectives fail, and it has named the cause.
  const bool is_cause = !watchdog_.is_ending();
  end_job(
      is_cause ? message : "", exit_code,
      [&] {
        if (is_cause) watchdog_.report_failure();
        free_device();
      },
      mpi_runs_);
}

void Supervisor::end_stalled_job(const Stall& stall) {
  std::string message = stall.cause;
  if (!message.empty()) {
    // Inside MPI's start and end, the ranks cannot ask each other.
    const std::string stopped = mpi_runs_ ? "" : find_stopped_neighbour();
    message =
        fmt::format("{}{}{}; ending the job (--stall_timeout {}){}", stopped,
                    stopped.empty() ? "" : ", and ", message, watchdog_.timeout(), stall.ranks);
  }
  end_job(
      message, exit_run_failure,
      [&] {
        if (stall.has_lost_a_host) limit_launchers_wait();
        free_device();
      },
      mpi_runs_);
}

SupervisorLink::SupervisorLink(Supervisor& supervisor, const Communicator& world)
    : supervisor_(supervisor) {
  report_fatal_signals();
  if (mpi_allows_threads()) {
    const WaitingUnderDeadline waiting = await_ranks_unwatched("the other ranks to start");
    post_ = std::make_unique<MpiPost>(world);
    supervisor.watchdog_.connect(world.rank(), post_->hosts(), *post_);
  } else if (world.size() > 1 && world.is_root()) {
    print_error(
        "warning: this MPI has no MPI_THREAD_MULTIPLE, so each rank can watch only itself, and one "
        "that is stopped will hold the job");
  }
  supervisor.mpi_runs_ = world.size() > 1;
}

SupervisorLink::~SupervisorLink() {
  try {
    if (post_) {
      const Waiting waiting("the other ranks to finish");
      post_->await_all();
    }
    supervisor_.watchdog_.disconnect();
    supervisor_.mpi_runs_ = false;
    if (const double timeout = supervisor_.watchdog_.timeout();
        timeout > 0 && supervisor_.options_.ends_process) {
      kill_this_process_in(timeout + 7);
    }
    const WaitingUnderDeadline waiting = await_ranks_unwatched("the other ranks to finish");
    if (post_) post_->close();
  } catch (const std::exception& error) {
    supervisor_.abort_job(error.what(), exit_run_failure);
  }
}

}  // namespace lockstep
