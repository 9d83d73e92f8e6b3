#include "best_checkpoint.hpp"

#include <algorithm>

#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep {
namespace {

bool holds(const fs::path& folder, const BestModel& model) {
  try {
    const CheckpointEntry entry = describe_checkpoint(folder);
    return entry.step == model.step && entry.run_id == model.run_id;
  } catch (const InputError&) {
    return false;
  }
}

// Empty if the checkpoint is in none of the places where it could be.
std::string locate(const Communicator& ranks, const fs::path& resumed, const BestModel& model) {
  return ranks.agree_on_root([&]() -> std::string {
    const fs::path here = fs::canonical(resumed);
    for (const fs::path& folder :
         {here, checkpoint_folder(here.parent_path(), model.step), fs::path(model.checkpoint)}) {
      if (holds(folder, model)) return folder;
    }
    return "";
  });
}

// The evaluated steps that did no better than the best, from better to worse.
std::vector<BestModel> runners_up(const RunState& state, const BestModel& best,
                                  const std::string& metric, bool greater_is_better) {
  const auto merit = [&](double value) { return greater_is_better ? value : -value; };
  std::vector<BestModel> models;
  for (const LogEntry& entry : state.history) {
    const std::optional<double> value = find_metric(entry.metrics, metric);
    if (value && entry.step != best.step && merit(*value) <= merit(best.metric)) {
      models.push_back({.metric = *value, .step = entry.step, .run_id = state.run_id});
    }
  }
  std::ranges::stable_sort(models, std::greater(),
                           [&](const BestModel& model) { return merit(model.metric); });
  return models;
}

}  // namespace

void find_best_again(const RunContext& context, const BestModelOptions& options,
                     const std::string& metric, const fs::path& resumed, RunState& state) {
  if (!state.best) return;
  const Communicator& ranks = context.worker.ranks;
  const auto is_sound = [&](const BestModel& model) {
    // The resumed checkpoint has just been verified.
    return !model.checkpoint.empty() &&
           (model.step == state.step || !verify_checkpoint(ranks, model.checkpoint));
  };
  state.best->checkpoint = locate(ranks, resumed, *state.best);
  if (!options.load_best_model_at_end || is_sound(*state.best)) return;

  const BestModel lost = *state.best;
  state.best.reset();
  for (BestModel& model : runners_up(state, lost, metric, options.greater_is_better)) {
    model.checkpoint = locate(ranks, resumed, model);
    if (!is_sound(model)) continue;
    state.best = model;
    break;
  }
  context.log.warn("the checkpoint of the best step so far, {}, is missing or damaged; {}",
                   lost.step,
                   state.best ? fmt::format("step {} takes its place", state.best->step)
                              : "the best of the steps to come will be loaded");
}

}  // namespace lockstep
