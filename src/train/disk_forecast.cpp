#include "disk_forecast.hpp"

#include <algorithm>
#include <numeric>

#include "frozen_tables.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/disk_need.hpp"
#include "lockstep/checkpoint/tensor_file.hpp"
#include "lockstep/train/timetable.hpp"

namespace lockstep {
namespace {

// A run that only --max_time will end may ask for more than any disk holds, or 64 bits count.
constexpr int64_t most_entries = 1'000'000'000'000;
constexpr int64_t most_saved_bytes = int64_t{1} << 60;

// The steps from one time that it is due to the next, or 0 if it is never due by the step.
int64_t period_of(const Interval& interval, const Timetable& timetable) {
  if (interval.strategy == Strategy::steps) return timetable.steps_between(interval);
  return interval.strategy == Strategy::epoch ? timetable.steps_per_epoch() : 0;
}

// Among the steps after `done` and before the last.
int64_t multiples_to_come(int64_t period, const Timetable& timetable, int64_t done) {
  const int64_t last = timetable.total_steps();
  return period == 0 || done >= last ? 0 : ((last - 1) / period) - (done / period);
}

int64_t times_due(const Interval& interval, const Timetable& timetable, int64_t done) {
  const int64_t last = timetable.total_steps();
  return multiples_to_come(period_of(interval, timetable), timetable, done) +
         (done < last && timetable.is_due(interval, last) ? 1 : 0);
}

// At most: any evaluation may find a new best. A run that saves at all may save its last step.
int64_t saves_to_come(const TrainOptions& options, const Timetable& timetable, int64_t done) {
  const Strategy saving = options.saving.strategy;
  const bool saves_best = options.best.load_best_model_at_end || saving == Strategy::best;
  if (done >= timetable.total_steps() || (saving == Strategy::no && !saves_best)) return 0;
  const int64_t by_time = period_of(options.saving, timetable);
  const int64_t by_merit = saves_best ? period_of(options.evaluation, timetable) : 0;
  // The common period may be far longer than the run, and than 64 bits hold.
  const bool coincide = by_time > 0 && by_merit > 0 &&
                        by_time / std::gcd(by_time, by_merit) <= timetable.total_steps() / by_merit;
  const auto count = [&](int64_t period) { return multiples_to_come(period, timetable, done); };
  return count(by_time) + count(by_merit) - count(coincide ? std::lcm(by_time, by_merit) : 0) + 1;
}

// At most, of the state and result files. They grow with the log history that they hold.
int64_t state_bytes_at_end(const TrainOptions& options, const Timetable& timetable,
                           const RunState& state) {
  constexpr int64_t without_history = 4096;
  constexpr int64_t log_entry = 256;
  constexpr int64_t evaluation_entry = 1024;
  const auto entries = [&](const Interval& interval) {
    return std::min(times_due(interval, timetable, state.step), most_entries);
  };
  return without_history + std::ssize(trainer_state_text(state, options, timetable)) +
         (log_entry * entries(options.logging)) + (evaluation_entry * entries(options.evaluation));
}

// The tensors of the groups for which `chosen` is true, once under each suffix.
std::vector<TensorInfo> tensors_of(const Model& model, bool ParameterGroup::* chosen, DType dtype,
                                   const std::vector<std::string>& suffixes = {""}) {
  std::vector<TensorInfo> tensors;
  for (const auto& group : model.groups) {
    if (!((*group).*chosen)) continue;
    for (const std::string& suffix : suffixes) {
      for (const Slot& slot : group->slots) {
        tensors.push_back({model.saved_prefix + slot.name + suffix, slot.shape, dtype});
      }
    }
  }
  return tensors;
}

// What the run would need with each flag that saves disk.
std::string remedies(const DiskPlan& plan) {
  std::vector<std::string> found;
  const auto consider = [&](std::string_view flags, const auto& change) {
    DiskPlan changed = plan;
    change(changed);
    if (const int64_t need = peak_disk_need(changed); need < peak_disk_need(plan)) {
      found.push_back(fmt::format("{} with {}", format_bytes(need), flags));
    }
  };
  consider("--keep_optimizer_last 1", [](DiskPlan& other) { other.keep_optimizer_last = 1; });
  consider("--save_total_limit 1", [](DiskPlan& other) { other.save_total_limit = 1; });
  consider("--save_only_model", [](DiskPlan& other) { other.save_only_model = true; });
  return found.empty() ? "" : "; it would need " + join(found);
}

}  // namespace

DiskPlan plan_disk(const TrainOptions& options, const Model& model,
                   std::span<const NamedFile> files, const Timetable& timetable,
                   const RunState& state) {
  const OutputOptions& output = options.output;
  const auto saved = [&](DType dtype) { return tensors_of(model, &ParameterGroup::saved, dtype); };
  std::vector<std::string> moments = Optimizer(options.optimizer).state_names();
  for (std::string& name : moments) name.insert(0, ".");
  std::vector<TensorInfo> changing;
  std::vector<TensorInfo> frozen;
  const std::set<std::string> shared = shared_frozen_tensors(model);
  for (const TensorInfo& info : saved(output.save_only_model ? output.save_dtype : DType::f32)) {
    (shared.contains(info.name) ? frozen : changing).push_back(info);
  }
  DiskPlan plan{.model_bytes = tensor_file_bytes(changing),
                .optimizer_bytes = tensor_file_bytes(
                    tensors_of(model, &ParameterGroup::trainable, DType::f32, moments)),
                .final_model_bytes = safetensors_bytes(saved(output.save_dtype)),
                .small_files_bytes = state_bytes_at_end(options, timetable, state),
                .saves = saves_to_come(options, timetable, state.step),
                .save_total_limit = output.save_total_limit,
                .keep_optimizer_last = output.keep_optimizer_last,
                .save_only_model = output.save_only_model,
                .keeps_best = !options.best.metric.empty()};
  constexpr int64_t empty_report = 12 << 10;
  plan.report_bytes = empty_report + (2 * plan.small_files_bytes);  // Both files hold the history.
  if (!frozen.empty()) plan.frozen_bytes = tensor_file_bytes(frozen);
  for (const NamedFile& file : files) plan.small_files_bytes += std::ssize(file.contents);
  const int64_t checkpoint = plan.model_bytes + plan.optimizer_bytes + plan.small_files_bytes;
  plan.saves = std::min(plan.saves, most_saved_bytes / checkpoint);
  for (const CheckpointEntry& entry : list_checkpoints(output.output_dir)) {
    if (entry.run_id != state.run_id || entry.step > state.step) continue;
    ++plan.held_checkpoints;
    if (entry.has_optimizer) ++plan.held_optimizers;
  }
  return plan;
}

void forecast_disk(const RunContext& context, const TrainOptions& options, const Inputs& inputs,
                   const Timetable& timetable, const RunState& state) {
  context.worker.ranks.agree_on_root([&] {
    const DiskPlan plan = plan_disk(options, inputs.model, inputs.model_files, timetable, state);
    const int64_t need = peak_disk_need(plan);
    const int64_t each = plan.model_bytes + (plan.save_only_model ? 0 : plan.optimizer_bytes);
    context.log.info("disk: up to {}, for {}the final model of {}", format_bytes(need),
                     plan.saves == 0 ? ""
                                     : fmt::format("checkpoints of {} each and ",
                                                   format_bytes(each + plan.small_files_bytes)),
                     format_bytes(plan.final_model_bytes + plan.small_files_bytes));
    if (plan.saves > 0 && plan.frozen_bytes > 0) {
      context.log.info("  the checkpoints share {} of frozen weights",
                       format_bytes(plan.frozen_bytes));
    }
    if (const auto free = free_space(options.output.output_dir); free && free->bytes < need) {
      context.log.warn("{} has only {} free{}, so a save may fail{}", options.output.output_dir,
                       format_bytes(free->bytes), free->is_quota ? " in your quota" : "",
                       remedies(plan));
    }
    return "";
  });
}

}  // namespace lockstep
