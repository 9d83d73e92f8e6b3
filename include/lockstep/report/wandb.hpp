// Weights & Biases: its environment variables, and the offline run that `wandb sync` uploads.
#pragma once

#include <functional>

#include "lockstep/report/artifacts.hpp"
#include "lockstep/report/sink.hpp"

namespace lockstep {

struct WandbSettings {
  enum class Mode : uint8_t { disabled, offline, online };
  enum class LogModel : uint8_t { no, end, checkpoint };

  Mode mode = Mode::offline;
  LogModel log_model = LogModel::no;
  fs::path folder;  // Named wandb; it holds a folder for each run.
  std::string id;
  std::string own_id;  // Lockstep's. Under WANDB_RUN_ID, several runs may have one `id`.
  std::string name;
  std::string project;
  std::string entity;
  std::string group;
  std::string job_type;
  std::string notes;
  std::string sweep_id;
  std::vector<std::string> tags;
};

// The value of an environment variable; empty if it is not set.
using VariableLookup = std::function<std::string(const char*)>;

// A value that cannot be used is warned of, and its default taken.
WandbSettings read_wandb_settings(const VariableLookup& variable, const ReportOptions& options,
                                  const RunDescription& run, Log& log);

// Gives the run's .wandb file: the one that an earlier start wrote, or else one in a new folder.
fs::path make_wandb_run_folder(const WandbSettings& settings);
// The client makes this file once it has been through the run, even if parts were refused.
inline fs::path wandb_synced_mark(fs::path run_file) { return run_file += ".synced"; }

std::unique_ptr<Sink> make_wandb_sink(WandbSettings settings, RunDescription run,
                                      ArtifactStore artifacts);

}  // namespace lockstep
