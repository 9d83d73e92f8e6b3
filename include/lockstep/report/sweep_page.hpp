// A sweep's report.html and metrics.jsonl: the ranking, score against each parameter, the curves.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/report/options.hpp"
#include "lockstep/report/reporter.hpp"

namespace lockstep {

struct SweepPageTrial {
  std::string name;   // Of its folder in the sweep's. A report.html there is linked to.
  std::string state;  // "finished", "stopped early", "diverged"
  std::string note;   // Why it failed, say.
  JsonValues parameters;
  std::optional<double> score;
  double seconds = 0;
  std::vector<LogEntry> history;  // If empty, it is read from the trial's metrics.jsonl.
};

struct SweepPage {
  std::string title;
  std::string method;  // "bayes"
  std::string metric;  // As a LogEntry names it: "eval_accuracy".
  bool greater_is_better = false;
  std::vector<SweepPageTrial> trials;  // In the order that they began; the page ranks them.
  std::string best_command;            // Repeats the winner.
};

// Replaces both files in `folder`, so it may be called after every trial. Throws a RunError if it
// cannot write, which should only be warned of.
void write_sweep_report(const fs::path& folder, const SweepPage& sweep);

}  // namespace lockstep
