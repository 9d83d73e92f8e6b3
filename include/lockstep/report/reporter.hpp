// Where a run's logged metrics go.
#pragma once

#include <cstdint>
#include <memory>

#include "lockstep/base/log.hpp"
#include "lockstep/base/metrics.hpp"

namespace lockstep {

// Names are Trainer's: loss, grad_norm, learning_rate, eval_f1.
struct LogEntry {
  int64_t step = 0;
  double epoch = 0;
  Metrics metrics;
};

class Reporter {
 public:
  Reporter() = default;
  virtual ~Reporter() = default;
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  virtual void report(const LogEntry& entry) = 0;
};

// One line for each entry.
std::unique_ptr<Reporter> make_console_reporter(Log& log, int64_t total_steps);

// Trainer's "***** eval metrics *****" table.
void print_results(Log& log, std::string_view split, const Metrics& metrics);

}  // namespace lockstep
