// The task of a run and the classes of its head, from the flags, the model's config and the data.
#pragma once

#include "lockstep/models/model_config.hpp"
#include "lockstep/train/session.hpp"

namespace lockstep {

struct HeadChoice {
  std::string task;
  std::vector<std::string> classes;  // None if the config's stay.

  ModelConfig applied_to(const ModelConfig& config) const;
};

// Collective; the root alone looks at the data.
HeadChoice choose_head(const RunContext& context, const TrainOptions& options,
                       const fs::path& config_path);

}  // namespace lockstep
