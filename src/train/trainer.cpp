#include "lockstep/train/trainer.hpp"

#include <cmath>

#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/models/translator.hpp"
#include "lockstep/train/evaluation.hpp"
#include "lockstep/train/observer.hpp"
#include "lockstep/train/seeds.hpp"
#include "lockstep/train/state_files.hpp"
#include "lockstep/train/stopping.hpp"
#include "reporting.hpp"
#include "step_meter.hpp"

namespace lockstep {
namespace {

// Trainer's estimate: six operations for each token and each weight outside the embeddings. A
// translator has a table for each side, and a word meets only the weights of its own side.
double estimate_flos(const Model& model, int64_t tokens, int64_t targets) {
  if (model.task != translation_task) {
    const int64_t weights = model.parameter_count() - model.groups.front()->size();
    return 6 * static_cast<double>(tokens * weights);
  }
  int64_t meetings = 0;
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (slot.name == source_table_name || slot.name == target_table_name) continue;
      meetings +=
          slot.range.size() * (slot.name.starts_with("encoder.") ? tokens - targets : targets);
    }
  }
  return 6 * static_cast<double>(meetings);
}

std::string likely_cause(const RunState& state, const StepResult& result) {
  const std::string_view other =
      state.updates() == 0 ? "check the model's weights" : "try a lower --learning_rate";
  if (!state.loss_scale) return std::string(other);
  if (!std::isfinite(result.loss)) {
    return fmt::format(
        "an activation has probably passed 65504, the most that f16 holds, which no loss scale "
        "mends: use --bf16 or f32, or {}",
        other);
  }
  return fmt::format("the gradients overflow f16 even at a loss scale of {}: use --bf16, or {}",
                     state.loss_scale->value, other);
}

int64_t loss_divisor(const TrainOptions& options, int64_t examples, int64_t targets) {
  if (options.batches.loss_by_example) return examples;
  const bool counts_ends = !options.opennmt || options.opennmt->version < 3;
  return counts_ends ? targets : std::max<int64_t>(targets - examples, 1);
}

std::unique_ptr<Reporter> console_for(const Trainer::Parts& parts, int64_t steps) {
  Log& log = parts.context.log;
  if (!parts.options.opennmt) return make_console_reporter(log, steps);
  const bool is_root = parts.context.worker.ranks.is_root();
  return make_opennmt_reporter(log, steps, is_root ? parts.options.opennmt->log_file : "");
}

}  // namespace

TrainingPlan::TrainingPlan(const TrainOptions& options, const Communicator& ranks, int64_t examples,
                           int64_t global_batch)
    : timetable(options.batches, examples, global_batch, order_key(options)),
      schedule(options.schedule, timetable.total_steps()),
      deal{ranks.rank(), ranks.size(),
           std::min(examples, options.batches.per_device_train_batch_size)} {
  deal.micro_batches =
      ceil_div(std::min(examples, global_batch), deal.micro_batch_size * deal.ranks);
}

TrainingPlan::TrainingPlan(const TrainOptions& options, const Communicator& ranks,
                           const Dataset& data, int64_t global_batch)
    : TrainingPlan(options, ranks, data.size(), global_batch) {
  timetable = {options.batches, data, global_batch, order_key(options)};
  schedule = {options.schedule, timetable.total_steps()};
}

Trainer::Trainer(const Parts& parts, TrainingPlan& plan, RunState& state, StepMeter* meter)
    : parts_(parts),
      plan_(plan),
      state_(state),
      meter_(meter),
      feed_(parts.executor.worker(), parts.context.log, *parts.inputs.train,
            {plan.timetable.total_steps(), std::bind_front(&Trainer::deal_step, this),
             augmentation_key(parts.options)}),
      console_(console_for(parts, plan.timetable.total_steps())) {
  const LossScaleOptions& scaling = parts.options.loss_scale;
  if (parts.options.parallel.dtype != DType::f16) {
    state.loss_scale.reset();
  } else if (!state.loss_scale ||
             (!scaling.dynamic && state.loss_scale->value != scaling.initial)) {
    state.loss_scale = {.value = scaling.initial};
  }
}

void Trainer::run() {
  const auto& [context, options, inputs, folder, tensors, executor] = parts_;
  const int64_t first_step = state_.step;
  const Stopwatch clock;
  folder.begin_training();
  resumable_step_ = first_step;
  try {
    take_steps();
  } catch (const Stopped& stop) {
    save_unless_resumable();
    throw stopped(fmt::format("at step {} of {}", state_.step, plan_.timetable.total_steps()),
                  stop.what(), options);
  } catch (const UnusableImage&) {
    save_unless_resumable();
    throw;
  } catch (const AgreedError&) {
    rescue_checkpoint();
    throw;
  }
  folder.finish_checkpoint();
  if (state_.step < plan_.timetable.total_steps() && !ended_by_observer_) {
    context.log.info("stopped early at step {}: {} did not improve in {}", state_.step,
                     inputs.best_metric, counted(state_.evaluations_without_gain, "evaluation"));
  }

  Metrics results =
      speed_metrics("train", clock.seconds(), examples_seen_, state_.step - first_step);
  results.push_back({"total_flos", state_.total_flos});
  results.push_back(
      {"train_loss", state_.total_loss / static_cast<double>(std::max<int64_t>(
                                             state_.step - state_.inherited_updates, 1))});
  const double epoch = plan_.timetable.epoch_after(state_.step);
  state_.history.push_back({state_.step, epoch, results});
  results.push_back({"train_samples", static_cast<double>(inputs.train->size())});
  results.push_back({"epoch", epoch});
  folder.save_results("train", results);

  if (options.best.load_best_model_at_end) load_best_model();
  folder.save_final_model(tensors, state_, plan_.timetable);
  if (meter_ != nullptr) meter_->report(context.log, options.output.output_dir);
}

void Trainer::take_steps() {
  const auto& [context, options, inputs, folder, tensors, executor] = parts_;
  consult_observer();
  if (options.eval_on_start && inputs.validation && state_.step == 0) {
    record(evaluate(context, options, inputs, executor, *inputs.validation, "eval"));
  }
  if (state_.owes_evaluation) evaluate_and_save();
  for (Progress progress(context.log, "train", plan_.timetable.total_steps(), state_.step);
       !is_over();) {
    stop_if_asked(context);
    const StepResult result = train_step();
    if (context.stop != nullptr) context.stop->note_progress();
    progress.update(state_.step);
    log_step(result);
    folder.publish_checkpoint_if_written();
    evaluate_and_save();
  }
}

bool Trainer::is_over() const {
  return state_.step >= plan_.timetable.total_steps() || ended_by_observer_ ||
         state_.is_out_of_patience(parts_.options.best);
}

std::vector<std::vector<int64_t>> Trainer::deal_step(int64_t step) const {
  const auto cost_of = [&](int64_t id) { return parts_.inputs.train->tokens(id); };
  const std::span<const int64_t> ids = plan_.timetable.examples_of(step);
  const bool in_tokens = parts_.options.batches.in_tokens;
  return deal_examples(ids, cost_of,
                       in_tokens ? spread_thin(plan_.deal, std::ssize(ids)) : plan_.deal);
}

StepResult Trainer::train_step() {
  const int64_t step = state_.step + 1;
  parts_.context.phase = {"training", step};
  fault_point("step");
  const Stopwatch clock;
  if (meter_ != nullptr) meter_->begin_step();
  const Dataset& data = *parts_.inputs.train;
  const std::span<const int64_t> ids = plan_.timetable.examples_of(step);
  int64_t targets = 0;
  int64_t tokens = 0;
  for (const int64_t id : ids) {
    targets += data.targets(id);
    tokens += data.tokens(id);
  }
  const int64_t examples = std::ssize(ids);
  const std::vector<Batch> batches = feed_.take(step);  // It looks ahead, which ends `ids`.
  if (meter_ != nullptr) meter_->note_data_taken();

  const int64_t divisor = loss_divisor(parts_.options, examples, targets);
  StepResult result =
      parts_.executor.compute_gradients(batches, divisor, dropout_key(parts_.options, step),
                                        state_.loss_scale.value_or(LossScale{}).value);
  // The log has the loss of one target, whatever the gradient was divided by.
  if (divisor != targets)
    result.loss *= static_cast<double>(divisor) / static_cast<double>(targets);
  update_or_skip(step, result);
  if (meter_ != nullptr) {
    meter_->end_step(tokens, parts_.inputs.model, parts_.tensors.layout(), batches.front());
  }
  if (parts_.options.opennmt) {
    word_rates_.add({tokens - targets, targets, clock.seconds()}, result, state_.unlogged_tokens);
  }

  evaluation_.reset();
  examples_seen_ += examples;
  parts_.folder.reporting().stepped(step, examples, tokens);
  state_.step = step;
  state_.total_loss += result.loss;
  state_.unlogged_loss += result.loss;
  state_.total_flos += estimate_flos(parts_.inputs.model, tokens, targets);
  return result;
}

void Trainer::update_or_skip(int64_t step, const StepResult& result) {
  const LossScaleOptions& scaling = parts_.options.loss_scale;
  std::optional<LossScale>& scale = state_.loss_scale;
  const double used = scale.value_or(LossScale{}).value;
  rate_ = plan_.schedule.rate(state_.updates());
  if (std::isfinite(result.loss) && std::isfinite(result.gradient_norm)) {
    parts_.tensors.update(
        {state_.updates() - state_.inherited_updates + 1, rate_, result.gradient_norm, used});
    if (scale) scale->after_good_step(scaling);
    return;
  }
  if (!std::isfinite(result.loss) || !scale || !scale->after_overflow(scaling)) {
    throw AgreedError(
        exit_run_failure,
        fmt::format(
            "step {}: the loss is {} and the gradient's norm is {}, so the run cannot go on; {}",
            step, result.loss, result.gradient_norm, likely_cause(state_, result)));
  }
  parts_.tensors.discard_gradients();
  ++state_.skipped_steps;
  parts_.context.log.info(
      "step {}: the gradients overflow f16 at a loss scale of {}, so the update is skipped; the "
      "scale is now {}",
      step, used, scale->value);
}

void Trainer::log_step(const StepResult& result) {
  const TrainOptions& options = parts_.options;
  const Timetable& timetable = plan_.timetable;
  const int64_t step = state_.step;
  if (timetable.is_due(options.logging, step) || (step == 1 && options.logging_first_step)) {
    Metrics metrics{
        {"loss", state_.unlogged_loss / static_cast<double>(step - state_.logged_step)}};
    // A skipped step has said so itself, and JSON has no infinity.
    if (std::isfinite(result.gradient_norm)) metrics.push_back({"grad_norm", result.gradient_norm});
    metrics.push_back({"learning_rate", rate_});
    if (options.opennmt) word_rates_.take_metrics(state_.unlogged_tokens, metrics);
    record(std::move(metrics));
    state_.unlogged_loss = 0;
    state_.logged_step = step;
  }
}

void Trainer::evaluate_and_save() {
  const auto& [context, options, inputs, folder, tensors, executor] = parts_;
  const Timetable& timetable = plan_.timetable;
  const int64_t step = state_.step;
  // The last step is always judged, and a best step is always saved if it is to be loaded.
  const Strategy evaluating = options.evaluation.strategy;
  const double elapsed =
      evaluating == Strategy::epoch ? timetable.epoch_after(step) : static_cast<double>(step);
  bool is_best = false;
  state_.owes_evaluation =
      (timetable.is_due(options.evaluation, step) && elapsed >= options.eval_delay) ||
      (evaluating != Strategy::no && is_over());
  if (state_.owes_evaluation) {
    folder.finish_checkpoint();  // Or a kill during a long evaluation would lose it.
    const Metrics& metrics = evaluation_.emplace(
        evaluate(context, options, inputs, executor, *inputs.validation, "eval"));
    state_.owes_evaluation = false;
    record(metrics);
    if (!options.best.joint_metrics.empty()) {
      is_best = judge_jointly(state_, metrics, options.best, context.log);
    } else if (const auto value = find_metric(metrics, inputs.best_metric)) {
      is_best = state_.judge(*value, options.best);
    }
  }

  const Strategy saving = options.saving.strategy;
  const bool saves_by_time = saving == Strategy::steps || saving == Strategy::epoch;
  if (timetable.is_due(options.saving, step) || (saves_by_time && is_over()) ||
      (is_best && (options.best.load_best_model_at_end || saving == Strategy::best))) {
    save_scheduled();
  }
}

void Trainer::save_scheduled() {
  scheduled_step_ = state_.step;
  if (!parts_.options.output.save_only_model) resumable_step_ = state_.step;
  for (StopCheckpoint& stop : state_.stop_checkpoints) stop.is_wanted |= stop.step == state_.step;
  if (is_over()) {
    parts_.folder.save_checkpoint(parts_.tensors, state_, plan_.timetable);
  } else {
    parts_.folder.begin_checkpoint(parts_.tensors, state_, plan_.timetable);
  }
}

void Trainer::save_unless_resumable() {
  parts_.folder.finish_checkpoint();
  if (state_.step == resumable_step_) return;
  state_.stop_checkpoints.push_back({state_.step, scheduled_step_ == state_.step});
  parts_.folder.save_checkpoint(parts_.tensors, state_, plan_.timetable);
}

void Trainer::rescue_checkpoint() const {
  try {
    parts_.folder.finish_checkpoint();
  } catch (const AgreedError& error) {
    parts_.context.log.warn("the last checkpoint is lost: {}", error.what());
  }
}

void Trainer::record(Metrics metrics) {
  state_.history.push_back(
      {state_.step, plan_.timetable.epoch_after(state_.step), std::move(metrics)});
  console_->report(state_.history.back());
  parts_.folder.reporting().logged(state_.history.back());
  consult_observer();
}

void Trainer::consult_observer() {
  RunObserver* const observer = parts_.context.observer;
  if (observer != nullptr && !is_over()) ended_by_observer_ = observer->ends_run(state_.history);
}

void Trainer::load_best_model() {
  const RunContext& context = parts_.context;
  context.phase.name = "loading the best model";
  fault_point("final-load");
  if (!state_.best) {
    context.log.warn("no saved step has a finite {}, so the last model is kept",
                     parts_.inputs.best_metric);
    return;
  }
  const BestModel& best = *state_.best;
  const fs::path file = fs::path(best.checkpoint) / model_file_name;
  verify_tensor_file(context.worker.ranks, file);
  load_weights(context, file, parts_.tensors);
  if (best.step != state_.step) evaluation_.reset();
  context.log.info("loaded the best model on {}: {} ({} {:.4f})",
                   counted(context.worker.ranks.size(), "rank"), best.checkpoint,
                   parts_.inputs.best_metric, best.metric);
}

}  // namespace lockstep
