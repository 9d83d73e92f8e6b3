// What a run tells its trackers, and which trackers those are.
#pragma once

#include <map>
#include <string>

namespace lockstep {

// Values by name, each as JSON text: "0.001", "true", "\"adamw\"".
using JsonValues = std::map<std::string, std::string>;

struct ReportOptions {
  bool tensorboard = false;
  bool wandb = false;
  std::string logging_dir;  // Of TensorBoard's events; empty for runs/ in the output folder.
  std::string project;      // In W&B; WANDB_PROJECT overrides it.
  double wandb_sync_timeout = 300;  // In seconds.
  JsonValues flags;                 // Those that are honoured, given or not, and never a secret.

  // A sweep sets these two for each of its trials. A run with a group takes neither its id nor its
  // name from the environment, which all trials share; WANDB_RUN_GROUP overrides the group.
  std::string group;
  JsonValues parameters;  // By the sweep file's names.
};

}  // namespace lockstep
