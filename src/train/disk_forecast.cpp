#include "disk_forecast.hpp"

#include "frozen_tables.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/disk_need.hpp"
#include "lockstep/checkpoint/tensor_file.hpp"
#include "lockstep/train/timetable.hpp"

namespace lockstep {
namespace {

// At most: any evaluation may find a new best.
int64_t saves_to_come(const TrainOptions& options, const Timetable& timetable, int64_t done) {
  const Strategy saving = options.saving.strategy;
  const bool saves_best = options.best.load_best_model_at_end || saving == Strategy::best;
  int64_t saves = 0;
  for (int64_t step = done + 1; step <= timetable.total_steps(); ++step) {
    const bool at_end = step == timetable.total_steps() && (saves_best || saving != Strategy::no);
    if (at_end || timetable.is_due(options.saving, step) ||
        (saves_best && timetable.is_due(options.evaluation, step))) {
      ++saves;
    }
  }
  return saves;
}

// At most, of the state and result files. They grow with the log history that they hold.
int64_t state_bytes_at_end(const TrainOptions& options, const Timetable& timetable,
                           const RunState& state) {
  constexpr int64_t without_history = 4096;
  constexpr int64_t log_entry = 256;
  constexpr int64_t evaluation_entry = 1024;
  int64_t bytes = without_history + std::ssize(trainer_state_text(state, options, timetable));
  for (int64_t step = state.step + 1; step <= timetable.total_steps(); ++step) {
    if (timetable.is_due(options.logging, step)) bytes += log_entry;
    if (timetable.is_due(options.evaluation, step)) bytes += evaluation_entry;
  }
  return bytes;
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
  if (!frozen.empty()) plan.frozen_bytes = tensor_file_bytes(frozen);
  for (const NamedFile& file : files) plan.small_files_bytes += std::ssize(file.contents);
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
