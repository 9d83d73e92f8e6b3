// metrics.jsonl: one JSON object for each entry that a run has logged.
#pragma once

#include "lockstep/report/run_record.hpp"

namespace lockstep {

inline constexpr std::string_view metrics_file_name = "metrics.jsonl";
inline constexpr std::string_view report_file_name = "report.html";

// With its line break. A sweep's lines begin with their trial.
std::string metrics_line(const Observation& observation, std::string_view trial = "");

// Passes over what is not such a line, as a kill may leave. Empty if the file cannot be read.
std::vector<Observation> read_metrics_file(const fs::path& file);

struct RestoredHistory {
  std::vector<Observation> observations;
  Metrics phase_seconds;  // With the time of the steps that were lost.
};

// A checkpoint's log is the truth. `written` adds the times, to the entries that it has too.
RestoredHistory restore_history(std::span<const LogEntry> log, Observations written, double now);

}  // namespace lockstep
