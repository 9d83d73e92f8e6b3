#include "lockstep/train/run_folder.hpp"

#include <algorithm>

#include "frozen_tables.hpp"
#include "lockstep/base/fault_point.hpp"
#include "lockstep/checkpoint/background_saver.hpp"
#include "lockstep/checkpoint/retention.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/train/starting_point.hpp"
#include "lockstep/train/state_files.hpp"
#include "reporting.hpp"

namespace lockstep {
namespace {

std::vector<NamedFile> files_for(const Inputs& inputs, DType dtype) {
  std::vector<NamedFile> files = inputs.model_files;
  if (dtype != DType::f32) files.front().contents = inputs.config_in_save_dtype;
  return files;
}

// A run that was told to overwrite a model must not leave parts that loaders would prefer.
void remove_other_kind_of_model(const fs::path& folder, bool saved_an_adapter) {
  if (saved_an_adapter) {
    // With no model beside it, a config.json is some file of the user's.
    for (const std::string_view name : {final_model_file_name, safetensors_index_name}) {
      if (fs::exists(folder / name)) fs::remove(folder / "config.json");
    }
    fs::remove(folder / final_model_file_name);
    return;
  }
  for (const auto name : {adapter_config_name, adapter_weights_name, base_config_name}) {
    fs::remove(folder / name);
  }
}

// Loaders would take these for the new model's own. They stay, since the user may have added them.
void warn_of_leftovers(Log& log, const fs::path& folder, std::span<const NamedFile> written) {
  for (const std::string_view name :
       {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
        "chat_template.jinja", "generation_config.json"}) {
    if (!fs::exists(folder / name) || std::ranges::count(written, name, &NamedFile::name) > 0) {
      continue;
    }
    log.warn("{} is not from this run, and will be loaded with its model unless you delete it",
             (folder / name).string());
  }
}

// The run replaces the folder's model, and moves aside the checkpoints whose names it needs.
bool is_in_the_way(const fs::path& base, const fs::path& folder) {
  std::error_code absent;
  const fs::path real = fs::canonical(base, absent);
  return fs::equivalent(real, folder, absent) ||
         (real.filename().string().starts_with("checkpoint-") &&
          fs::equivalent(real.parent_path(), folder, absent));
}

bool is_stop_step(const RunState& state) {
  return std::ranges::count(state.stop_checkpoints, state.step, &StopCheckpoint::step) > 0;
}

CheckpointContents tensors_to_save(const Model& model, const ModelState& tensors, bool only_model,
                                   DType save_dtype) {
  CheckpointContents contents;
  const std::set<std::string> shared = shared_frozen_tensors(model);
  // Resuming from rounded weights would not give the run that was interrupted.
  for (const TensorPart& part :
       as_parts(tensors.weight_shards(), only_model ? save_dtype : DType::f32)) {
    (shared.contains(part.info.name) ? contents.frozen : contents.model).push_back(part);
  }
  if (!only_model) contents.optimizer = as_parts(tensors.optimizer_shards());
  return contents;
}

}  // namespace

struct RunFolder::Background {
  Background(const Communicator& ranks, const CheckpointContents& like) : saver(ranks, like) {}

  BackgroundSaver saver;
  Retention rule;  // As of the pending checkpoint's step.
};

RunFolder::RunFolder(const RunContext& context, const TrainOptions& options, const Inputs& inputs)
    : context_(context),
      options_(options),
      inputs_(inputs),
      folder_(options.output.output_dir),
      reporting_(std::make_unique<Reporting>(context, options, inputs)) {
  absolute_folder_ = context.worker.ranks.agree_on_root([&] {
    if (options.do_train && inputs.tuning.lora_r > 0 &&
        is_in_the_way(inputs.origins.base, folder_)) {
      throw InputError("--output_dir {}: the adapter would replace its own base model there",
                       folder_.string());
    }
    const OutputLock& lock = lock_.emplace(folder_);
    if (const auto& warning = lock.warning()) context.log.warn("{}", *warning);
    remove_stale_staging(folder_);
    return fs::canonical(folder_).string();
  });
}

RunFolder::~RunFolder() = default;

void RunFolder::begin_training() const {
  context_.worker.ranks.agree_on_root([&] {
    fs::remove(folder_ / engine_state_file_name);
    return "";
  });
}

CheckpointContents RunFolder::contents_of(const ModelState& tensors, RunState& state,
                                          const Timetable& timetable) const {
  if (state.best && state.best->step == state.step) {
    state.best->checkpoint = checkpoint_folder(absolute_folder_, state.step);
  }
  const OutputOptions& output = options_.output;
  const bool only_model = output.save_only_model && !is_stop_step(state);
  CheckpointContents contents =
      tensors_to_save(inputs_.model, tensors, only_model, output.save_dtype);
  contents.run_id = state.run_id;
  contents.step = state.step;
  contents.files = files_for(inputs_, only_model ? output.save_dtype : DType::f32);
  contents.files.push_back(
      {std::string(trainer_state_file_name), trainer_state_text(state, options_, timetable)});
  contents.files.push_back(
      {std::string(engine_state_file_name), engine_state_text(state, options_)});
  return contents;
}

void RunFolder::save_checkpoint(const ModelState& tensors, RunState& state,
                                const Timetable& timetable) const {
  finish_checkpoint();
  context_.phase.name = "saving a checkpoint";
  const CheckpointContents contents = contents_of(tensors, state, timetable);
  const Worker& worker = context_.worker;
  worker.wait();
  after_saving(lockstep::save_checkpoint(worker.ranks, worker.launcher.stream(), folder_, contents),
               retention_of(state, false));
}

void RunFolder::keep_snapshot_of(const ModelState& tensors) {
  const Communicator& ranks = context_.worker.ranks;
  const OutputOptions& output = options_.output;
  ranks.agree([&] {
    background_ = std::make_unique<Background>(
        ranks, tensors_to_save(inputs_.model, tensors, output.save_only_model, output.save_dtype));
  });
}

void RunFolder::begin_checkpoint(const ModelState& tensors, RunState& state,
                                 const Timetable& timetable) const {
  // A stop's checkpoint may hold more than the snapshot does.
  if (!background_ || is_stop_step(state)) {
    save_checkpoint(tensors, state, timetable);
    return;
  }
  finish_checkpoint();
  context_.phase.name = "saving a checkpoint";
  context_.worker.wait();
  background_->saver.begin(context_.worker.launcher.stream(), folder_,
                           contents_of(tensors, state, timetable));
  background_->rule = retention_of(state, false);
  reporting_->spent_on_saving();
}

void RunFolder::publish_checkpoint_if_written() const {
  if (background_ && background_->saver.is_pending() && background_->saver.is_written()) {
    finish_checkpoint();
  }
}

void RunFolder::finish_checkpoint() const {
  if (!background_ || !background_->saver.is_pending()) return;
  context_.phase.name = "saving a checkpoint";
  after_saving(background_->saver.finish(), background_->rule);
}

void RunFolder::after_saving(const SavedCheckpoint& saved, const Retention& rule) const {
  if (saved.moved_aside) {
    context_.log.warn("another run's {} is now {}", saved.folder.string(),
                      saved.moved_aside->string());
  }
  context_.log.info("saved {}", saved.folder.string());
  reporting_->saved_checkpoint(saved.folder, rule.step);
  remove_old_checkpoints(rule);
  reporting_->spent_on_saving();
}

void RunFolder::save_final_model(const ModelState& tensors, const RunState& state,
                                 const Timetable& timetable) const {
  context_.phase.name = "saving the final model";
  const Worker& worker = context_.worker;
  worker.wait();
  const DType dtype = options_.output.save_dtype;
  write_safetensors(worker.ranks, worker.launcher.stream(), folder_ / final_weights_name(inputs_),
                    as_parts(tensors.weight_shards(), dtype));
  worker.ranks.agree_on_root([&] {
    remove_other_kind_of_model(folder_, inputs_.tuning.lora_r > 0);
    for (const NamedFile& file : files_for(inputs_, dtype)) {
      write_file(folder_ / file.name, file.contents);
    }
    warn_of_leftovers(context_.log, folder_, inputs_.model_files);
    write_file(folder_ / trainer_state_file_name, trainer_state_text(state, options_, timetable));
    write_file(folder_ / engine_state_file_name, engine_state_text(state, options_));
    return "";
  });
  context_.log.info("saved the final model in {}", folder_.string());
  reporting_->saved_final_model();
  remove_old_checkpoints(retention_of(state, true));
}

void RunFolder::save_results(const std::string& split, const Metrics& metrics) const {
  print_results(context_.log, split, metrics);
  reporting_->logged_results(split, metrics);
  context_.worker.ranks.agree_on_root([&] {
    write_results(folder_, split, metrics);
    return "";
  });
}

Retention RunFolder::retention_of(const RunState& state, bool finished) const {
  Retention rule{.run_id = state.run_id,
                 .step = state.step,
                 .limit = options_.output.save_total_limit,
                 .finished = finished,
                 .keep_optimizer_last = options_.output.keep_optimizer_last};
  if (state.best && !state.best->checkpoint.empty()) rule.best_step = state.best->step;
  for (const auto& [step, is_wanted] : state.stop_checkpoints) {
    if (!is_wanted) rule.saved_for_stop.push_back(step);
    if (options_.output.save_only_model) rule.optimizer_saved_for_stop.push_back(step);
  }
  return rule;
}

void RunFolder::remove_old_checkpoints(const Retention& rule) const {
  context_.phase.name = "removing old checkpoints";
  fault_point("rotation");
  const auto why = [](const CheckpointEntry& entry, const std::vector<int64_t>& stops,
                      std::string_view flag, int64_t value) {
    return std::ranges::count(stops, entry.step) > 0 ? "it was saved for a stop"
                                                     : fmt::format("{} {}", flag, value);
  };
  context_.worker.ranks.agree_on_root([&] {
    for (const CheckpointEntry& removed : apply_retention(folder_, rule)) {
      context_.log.info("removed {} ({})", removed.folder.string(),
                        why(removed, rule.saved_for_stop, "--save_total_limit", rule.limit));
    }
    for (const CheckpointEntry& pruned : drop_old_optimizer_state(folder_, rule)) {
      context_.log.info("removed the optimizer state of {} ({})", pruned.folder.string(),
                        why(pruned, rule.optimizer_saved_for_stop, "--keep_optimizer_last",
                            rule.keep_optimizer_last));
    }
    return "";
  });
}

}  // namespace lockstep
