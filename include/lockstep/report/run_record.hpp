// What the reports say of a run: what it is, what it logged and when, and how it ended.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/report/options.hpp"
#include "lockstep/report/reporter.hpp"

namespace lockstep {

struct RunDescription {
  std::string id;    // The same after a resume.
  std::string name;  // May be empty.
  fs::path folder;
  std::string host;
  std::vector<std::pair<std::string, std::string>> facts;  // {"Model", "RobertaModel"}
  JsonValues settings;
  JsonValues model_config;
  int64_t total_steps = 0;
  std::string best_metric;  // "eval_f1"; empty if no best model is tracked.
  bool greater_is_better = false;
};

inline double total_seconds(const Metrics& phase_seconds) {
  double sum = 0;
  for (const Metric& phase : phase_seconds) sum += phase.value;
  return sum;
}

inline void add_seconds(Metrics& phase_seconds, const std::string& name, double seconds) {
  for (Metric& phase : phase_seconds) {
    if (phase.name != name) continue;
    phase.value += seconds;
    return;
  }
  phase_seconds.push_back({name, seconds});
}

inline double unix_time_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// A log entry with its times, which differ from run to run and so stay out of checkpoints.
struct Observation {
  LogEntry entry;
  std::string result_of;  // "train", "eval" or "predict" for a split's final results.
  double unix_time = 0;
  Metrics phase_seconds;  // Up to here, over all starts of the run.
  Metrics throughput;     // Of the steps since the last entry, without evaluating and saving.
};

using Observations = std::span<const Observation>;

struct RunEnding {
  enum class Kind : uint8_t { finished, stopped, failed };

  Kind kind = Kind::finished;
  int exit_code = 0;
  std::string message;
  int64_t step = 0;
  Metrics phase_seconds;
};

}  // namespace lockstep
