// The model, tokenizer and data of a run, found and checked before any work is done.
#pragma once

#include <memory>

#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/train/session.hpp"

namespace lockstep {

struct Inputs {
  Model model;
  std::vector<NamedFile> model_files;  // The config and the tokenizer, as they are to be saved.
  // Null for a split that this run does not use.
  std::unique_ptr<Dataset> train;
  std::unique_ptr<Dataset> validation;
  std::unique_ptr<Dataset> test;
  std::string best_metric;  // By the name that the evaluation gives it, such as "eval_f1".
};

// Both are collective; the root alone downloads.
Inputs load_inputs(const RunContext& context, const TrainOptions& options);
fs::path locate_on_root(const RunContext& context, const std::string& name, ModelFiles wanted,
                        const HubOptions& options);

}  // namespace lockstep
