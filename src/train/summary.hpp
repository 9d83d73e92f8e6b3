// What a job says before its first step.
#pragma once

#include "layout_choice.hpp"
#include "lockstep/train/trainer.hpp"

namespace lockstep {

// One for each flag that was given, and that only other tasks read.
std::vector<std::string> notes_on_other_tasks(const TrainOptions& options, const std::string& task);

void summarize_inputs(const RunContext& context, const TrainOptions& options, const Inputs& inputs);
void summarize_training(Log& log, const TrainOptions& options, const TrainingPlan& plan,
                        int64_t global_batch);
void summarize_layout(Log& log, const TrainOptions& options, const Model& model,
                      const SettledLayout& settled);

}  // namespace lockstep
