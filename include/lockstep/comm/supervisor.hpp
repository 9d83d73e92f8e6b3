// This process's watchdog, joined to its signals, to MPI and to the means of ending the job.
#pragma once

#include <cstdio>

#include "lockstep/comm/communicator.hpp"
#include "lockstep/comm/watchdog.hpp"

namespace lockstep {

class MpiPost;

// Made before MPI starts and kept until it has ended. There is one in a process.
class Supervisor {
 public:
  struct Options {
    double timeout = 0;
    std::FILE* log_file = nullptr;  // For rank 0's line in a long phase.
    // The process has nothing left to do after MPI, and is killed if it outstays the timeout.
    bool ends_process = false;
  };

  explicit Supervisor(const Options& options);
  ~Supervisor();

  Watchdog& watchdog() { return watchdog_; }
  // What frees the rank's GPU before MPI is aborted; empty for nothing.
  void before_abort(std::function<void()> action);
  // For a failure that the other ranks do not know of. Shows where they are, too.
  [[noreturn]] void abort_job(std::string_view message, int exit_code);

 private:
  friend class SupervisorLink;
  [[noreturn]] void end_stalled_job(const Stall& stall);
  void free_device();

  Options options_;
  std::atomic<bool> mpi_runs_ = false;
  std::mutex mutex_;
  std::function<void()> before_abort_;
  Watchdog watchdog_;
};

// While this lives, the ranks watch each other. Making and ending it are collective.
class SupervisorLink {
 public:
  SupervisorLink(Supervisor& supervisor, const Communicator& world);
  ~SupervisorLink();

 private:
  Supervisor& supervisor_;
  std::unique_ptr<MpiPost> post_;
};

}  // namespace lockstep
