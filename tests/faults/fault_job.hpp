// Jobs that are made to fail, several at a time, and what must hold after any of them.
#pragma once

#include <mutex>

#include "jobs/job.hpp"
#include "lockstep/base/error.hpp"

namespace lockstep::testing {

struct Fault {
  int rank = 0;
  std::string point;
  int visit = 1;
  std::string kind;
};

struct Layout {
  std::string name;
  int ranks = 0;
  std::string flags;
};

inline const std::vector<Layout> training_layouts{{"zero1", 2, "--zero_stage 1"},
                                                  {"zero3", 3, "--zero_stage 3"},
                                                  {"pipeline", 2, "--pipeline_parallel_size 2"}};

class FaultJob : public Job {
 protected:
  // As training(), with few rows, and with its output in `folder`.
  std::string small_run(const std::string& folder, int timeout, const std::string& flags) const;
  // The same words as a sweep of "sweep.yaml".
  static std::string as_sweep(const std::string& line);

  // Under a launcher that sees the ranks' codes, so that the one code is the launcher's.
  static Launch launch_of(int ranks);
  static Launch launch_with(const Fault& fault, int ranks);

  // Fails unless the fault was injected, the job ended within `timeout` + 10 s of that, and it left
  // no process and no checkpoint that does not verify.
  Outcome run_with(const std::string& line, const Launch& launch, const std::string& folder,
                   int timeout) const;

  // Those whose command line names `folder`, which only this test can have started.
  std::vector<pid_t> processes_of(const std::string& folder, const std::string& program = "") const;
  // Kills any that are left after `seconds`.
  void expect_no_process(const std::string& folder, double seconds) const;
  // Returns how many there are, at any depth.
  int expect_checkpoints_verify(const std::string& folder) const;

  // Calls `job` for 0 to count - 1, on LOCKSTEP_FAULT_JOBS threads, or two for each core.
  static void side_by_side(int count, const std::function<void(int)>& job);

  mutable std::mutex hdf5_mutex_;  // The library is not safe for threads.
};

// A whole number from the environment.
int setting_or(const char* variable, int fallback);
double seconds_since_boot();

}  // namespace lockstep::testing
