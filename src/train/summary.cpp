#include "summary.hpp"

#include <set>

#include "lockstep/base/wording.hpp"
#include "lockstep/planning/stages.hpp"
#include "translator_inputs.hpp"

namespace lockstep {
namespace {

std::string describe(const Interval& interval, const Timetable& timetable) {
  switch (interval.strategy) {
    case Strategy::steps:
      return "every " + counted(timetable.steps_between(interval), "step");
    case Strategy::epoch:
      return "every epoch";
    case Strategy::best:
      return "at each best";
    case Strategy::no:
      break;
  }
  return "never";
}

// A best that is to be loaded is saved whatever the strategy is.
std::string describe_saving(const TrainOptions& options, const Timetable& timetable) {
  if (!options.best.load_best_model_at_end) return describe(options.saving, timetable);
  const std::string at_best = describe({Strategy::best}, timetable);
  const Strategy strategy = options.saving.strategy;
  const bool by_time = strategy == Strategy::steps || strategy == Strategy::epoch;
  return (by_time ? describe(options.saving, timetable) + " and " : "") + at_best;
}

std::string describe_training_of(const Model& model) {
  int64_t trained = 0;
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (group->trainable && !slot.frozen) trained += slot.range.size();
    }
  }
  if (trained == model.parameter_count()) return "";
  return fmt::format(", of which {} are trained", format_count(trained));
}

}  // namespace

std::vector<std::string> notes_on_other_tasks(const TrainOptions& options,
                                              const std::string& task) {
  std::set<std::string> unread;
  for (const auto& [name, flags] : options.flags_by_task) unread.insert(flags.begin(), flags.end());
  if (const auto own = options.flags_by_task.find(task); own != options.flags_by_task.end()) {
    for (const std::string& flag : own->second) unread.erase(flag);
  }
  std::vector<std::string> notes;
  notes.reserve(unread.size());
  for (const std::string& flag : unread)
    notes.push_back(fmt::format("{} has no effect: the task is {}", flag, task));
  return notes;
}

void summarize_inputs(const RunContext& context, const TrainOptions& options,
                      const Inputs& inputs) {
  Log& log = context.log;
  if (!options.output.run_name.empty()) log.info("run: {}", options.output.run_name);
  log.info("ranks: {}", context.hardware);
  log.info("model: {}, {} parameters{}", inputs.model.architecture,
           format_count(inputs.model.parameter_count()), describe_training_of(inputs.model));
  if (inputs.translator) log.line(describe_sides(inputs.model));
  if (options.parallel.dtype != DType::f32) {
    log.info("precision: {}{}", name_of(options.parallel.dtype),
             options.do_train ? ", with f32 master weights and gradients" : "");
  }
  if (inputs.train) log.info("training data: {}", inputs.train->describe());
  if (inputs.validation) log.info("validation data: {}", inputs.validation->describe());
  if (inputs.test) log.info("test data: {}", inputs.test->describe());
  for (const std::string& note : options.notes) log.info("note: {}", note);
  for (const std::string& note : notes_on_other_tasks(options, inputs.model.task))
    log.info("note: {}", note);
  if (!options.do_train && !options.output.resume_from_checkpoint.empty()) {
    log.warn(
        "--resume_from_checkpoint has no effect without --do_train; to evaluate a checkpoint, give "
        "it as --model_name_or_path");
  }
}

void summarize_training(Log& log, const TrainOptions& options, const TrainingPlan& plan,
                        int64_t global_batch) {
  const Timetable& timetable = plan.timetable;
  log.info("steps: {} ({} an epoch), global batch {}{}", format_count(timetable.total_steps()),
           format_count(timetable.steps_per_epoch()), global_batch,
           options.batches.in_tokens ? " tokens" : "");
  log.info("optimizer: {}", Optimizer(options.optimizer).describe());
  log.info("learning rate: {}", plan.schedule.describe());
  log.info("during training: log {}, evaluate {}, save {}", describe(options.logging, timetable),
           describe(options.evaluation, timetable), describe_saving(options, timetable));
}

void summarize_layout(Log& log, const TrainOptions& options, const Model& model,
                      const SettledLayout& settled) {
  const auto& [layout, need, snapshot] = settled;
  log.info("layout{}: {}", options.placement.automatic ? ", the fastest that fits" : "",
           describe(layout));
  for (int stage = 0; layout.stages() > 1 && stage < layout.stages(); ++stage) {
    log.info("  stage {}: {}", stage,
             describe_units(model, PipelineStage{layout.starts, stage}.units(model)));
  }
  if (layout.eval_batch != options.batches.per_device_eval_batch_size) {
    log.info("  evaluation batches of {}", layout.eval_batch);
  }
  const StateBytes& state = need.state;
  const auto if_any = [](int64_t bytes, std::string_view before, std::string_view after) {
    return bytes == 0 ? "" : fmt::format("{}{}{}", before, format_bytes(bytes), after);
  };
  log.info("memory on {}: {} of model state{}{}, and up to {} of activations",
           layout.stages() > 1 ? "rank 0" : "each rank", format_bytes(state.model_state()),
           if_any(state.offloaded, " (", " of it on the host)"),
           if_any(state.windows, ", ", " for the unit that runs"),
           format_bytes(need.activations + need.cache));
}

}  // namespace lockstep
