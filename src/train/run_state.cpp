#include "lockstep/train/run_state.hpp"

#include <cmath>

#include "lockstep/base/json.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/train/timetable.hpp"

namespace lockstep {
namespace {

constexpr int state_format_version = 1;

std::string text_of(const nlohmann::json& sorted) {
  return sorted.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Json history_to_json(const std::vector<LogEntry>& history) {
  Json entries = Json::array();
  for (const LogEntry& entry : history) {
    entries.push_back(metrics_to_json(entry.metrics));
    entries.back()["epoch"] = entry.epoch;
    entries.back()["step"] = entry.step;
  }
  return entries;
}

std::vector<LogEntry> history_from_json(const Json& entries) {
  std::vector<LogEntry> history;
  for (Json entry : entries) {
    history.push_back({.step = entry.at("step"), .epoch = entry.at("epoch")});
    entry.erase("step");
    entry.erase("epoch");
    history.back().metrics = metrics_from_json(entry);
  }
  return history;
}

RunState state_from_json(const Json& engine, const Json& trainer) {
  RunState state{.run_id = engine.at("run_id"),
                 .settings = engine.at("settings").get<RunSettings>(),
                 .global_batch = engine.at("global_batch"),
                 .batch_per_rank = engine.at("batch_per_rank"),
                 .step = engine.at("step"),
                 .total_loss = engine.at("total_loss"),
                 .unlogged_loss = engine.at("unlogged_loss"),
                 .logged_step = engine.at("logged_step"),
                 .total_flos = trainer.at("total_flos"),
                 .evaluations_without_gain = engine.at("evaluations_without_gain"),
                 .history = history_from_json(trainer.at("log_history"))};
  if (const Json& best = engine.at("best"); !best.is_null()) {
    state.best = {best.at("metric"), best.at("step"), best.at("run_id"), best.at("checkpoint")};
  }
  if (const Json scale = engine.value("loss_scale", Json()); !scale.is_null()) {
    state.loss_scale = {scale.at("value"), scale.at("good_steps"), scale.at("overflows")};
  }
  if (const Json tally = engine.value("unlogged_tokens", Json()); !tally.is_null()) {
    state.unlogged_tokens = {tally.at("targets"), tally.at("loss"), tally.at("correct")};
  }
  if (const Json best = engine.value("joint_best", Json()); !best.is_null()) {
    state.joint_best = {best.at("metrics").get<std::map<std::string, double>>(), best.at("worse"),
                        best.at("stalled")};
  }
  state.inherited_updates = engine.value("inherited_updates", int64_t{0});
  state.skipped_steps = engine.value("skipped_steps", int64_t{0});
  state.owes_evaluation = engine.value("owes_evaluation", false);
  for (const Json& stop : engine.value("stop_checkpoints", Json::array())) {
    state.stop_checkpoints.push_back({stop.at("step"), stop.at("is_wanted")});
  }
  state.job_id = engine.value("job_id", "");
  state.resumed_from = engine.value("resumed_from", "");
  return state;
}

}  // namespace

bool RunState::judge(double value, const BestModelOptions& options) {
  double gain = INFINITY;
  if (best) gain = options.greater_is_better ? value - best->metric : best->metric - value;
  if (!std::isfinite(value)) gain = -INFINITY;
  evaluations_without_gain =
      gain > options.early_stopping_threshold ? 0 : evaluations_without_gain + 1;
  if (gain > 0) best = BestModel{.metric = value, .step = step, .run_id = run_id};
  return gain > 0;
}

bool RunState::is_out_of_patience(const BestModelOptions& options) const {
  return options.early_stopping_patience > 0 &&
         evaluations_without_gain >= options.early_stopping_patience;
}

std::string trainer_state_text(const RunState& state, const TrainOptions& options,
                               const Timetable& timetable) {
  const std::optional<BestModel>& best = state.best;
  return text_of(Json{
      {"best_global_step", best ? Json(best->step) : Json()},
      {"best_metric", best ? Json(best->metric) : Json()},
      {"best_model_checkpoint",
       best && !best->checkpoint.empty() ? Json(best->checkpoint) : Json()},
      {"epoch", timetable.epoch_after(state.step)},
      {"eval_steps", timetable.steps_between(options.evaluation)},
      {"global_step", state.step},
      {"is_hyper_param_search", false},
      {"is_local_process_zero", true},
      {"is_world_process_zero", true},
      {"log_history", history_to_json(state.history)},
      {"logging_steps", timetable.steps_between(options.logging)},
      {"max_steps", timetable.total_steps()},
      {"num_input_tokens_seen", 0},
      {"num_train_epochs", ceil_div(timetable.total_steps(), timetable.steps_per_epoch())},
      {"save_steps", timetable.steps_between(options.saving)},
      {"stateful_callbacks", Json::object()},
      {"total_flos", state.total_flos},
      {"train_batch_size", options.batches.per_device_train_batch_size},
      {"trial_name", nullptr},
      {"trial_params", nullptr},
  });
}

std::string engine_state_text(const RunState& state, const TrainOptions& options) {
  Json best;
  if (state.best) {
    best = {{"metric", state.best->metric},
            {"step", state.best->step},
            {"run_id", state.best->run_id},
            {"checkpoint", state.best->checkpoint}};
  }
  Json stops = Json::array();
  for (const auto& [step, is_wanted] : state.stop_checkpoints) {
    stops.push_back({{"step", step}, {"is_wanted", is_wanted}});
  }
  const TokenTally& tally = state.unlogged_tokens;
  const JointBest& joint = state.joint_best;
  Json loss_scale;
  if (const std::optional<LossScale>& scale = state.loss_scale) {
    loss_scale = {{"value", scale->value},
                  {"good_steps", scale->good_steps},
                  {"overflows", scale->overflows}};
  }
  return text_of(Json{
      {"format_version", state_format_version},
      {"run_id", state.run_id},
      {"run_name", options.output.run_name},
      {"settings", state.settings},
      {"global_batch", state.global_batch},
      {"batch_per_rank", state.batch_per_rank},
      {"step", state.step},
      {"total_loss", state.total_loss},
      {"unlogged_loss", state.unlogged_loss},
      {"logged_step", state.logged_step},
      {"best", best},
      {"evaluations_without_gain", state.evaluations_without_gain},
      {"loss_scale", loss_scale},
      {"skipped_steps", state.skipped_steps},
      {"unlogged_tokens",
       {{"targets", tally.targets}, {"loss", tally.loss}, {"correct", tally.correct}}},
      {"joint_best",
       {{"metrics", joint.metrics}, {"worse", joint.worse}, {"stalled", joint.stalled}}},
      {"inherited_updates", state.inherited_updates},
      {"owes_evaluation", state.owes_evaluation},
      {"stop_checkpoints", stops},
      {"job_id", state.job_id},
      {"resumed_from", state.resumed_from},
  });
}

RunState read_run_state(const fs::path& folder) {
  const fs::path file = folder / engine_state_file_name;
  const Json engine = read_json_object(file);
  const Json trainer = read_json_object(folder / trainer_state_file_name);
  try {
    if (engine.at("format_version") > state_format_version) {
      throw InputError("{}: written by a newer Lockstep; upgrade to read it", file.string());
    }
    return state_from_json(engine, trainer);
  } catch (const Json::exception& error) {
    throw InputError("{}: the run's state is incomplete: {}", folder.string(), error.what());
  }
}

}  // namespace lockstep
