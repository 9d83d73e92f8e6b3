// Lets whoever started a run follow its log, and end it before its last step.
#pragma once

#include <span>

#include "lockstep/report/reporter.hpp"

namespace lockstep {

class RunObserver {
 public:
  RunObserver() = default;
  virtual ~RunObserver() = default;
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;

  // Collective, and must answer alike on all of the run's ranks. Called as training starts or
  // resumes, and after each new entry, for as long as there are steps left. If it says yes, the run
  // ends as one that is out of patience does.
  virtual bool ends_run(std::span<const LogEntry> history) = 0;
};

}  // namespace lockstep
