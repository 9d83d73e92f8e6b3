#include "lockstep/train/run_folder.hpp"

#include "lockstep/checkpoint/retention.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/train/starting_point.hpp"
#include "lockstep/train/state_files.hpp"

namespace lockstep {

RunFolder::RunFolder(const RunContext& context, const TrainOptions& options, const Inputs& inputs)
    : context_(context), options_(options), inputs_(inputs), folder_(options.output.output_dir) {
  absolute_folder_ = context.worker.ranks.agree_on_root([&] {
    const OutputLock& lock = lock_.emplace(folder_);
    if (const auto& warning = lock.warning()) context.log.warn("{}", *warning);
    remove_stale_staging(folder_);
    return fs::canonical(folder_).string();
  });
}

void RunFolder::begin_training() const {
  context_.worker.ranks.agree_on_root([&] {
    fs::remove(folder_ / engine_state_file_name);
    return "";
  });
}

void RunFolder::save_checkpoint(const ModelState& tensors, RunState& state,
                                const Timetable& timetable) const {
  context_.phase.name = "saving a checkpoint";
  if (state.best && state.best->step == state.step) {
    state.best->checkpoint = checkpoint_folder(absolute_folder_, state.step);
  }
  CheckpointContents contents{.run_id = state.run_id,
                              .step = state.step,
                              .model = as_parts(tensors.weight_shards()),
                              .files = inputs_.model_files};
  if (!options_.output.save_only_model) contents.optimizer = as_parts(tensors.optimizer_shards());
  contents.files.push_back(
      {std::string(trainer_state_file_name), trainer_state_text(state, options_, timetable)});
  contents.files.push_back(
      {std::string(engine_state_file_name), engine_state_text(state, options_)});

  const Worker& worker = context_.worker;
  worker.collectives.wait();
  const SavedCheckpoint saved =
      lockstep::save_checkpoint(worker.ranks, worker.launcher.stream(), folder_, contents);
  if (saved.moved_aside) {
    context_.log.warn("another run's {} is now {}", saved.folder.string(),
                      saved.moved_aside->string());
  }
  context_.log.info("saved {}", saved.folder.string());
  remove_old_checkpoints(state, false);
}

void RunFolder::save_final_model(const ModelState& tensors, const RunState& state,
                                 const Timetable& timetable) const {
  context_.phase.name = "saving the final model";
  const Worker& worker = context_.worker;
  worker.collectives.wait();
  write_safetensors(worker.ranks, worker.launcher.stream(), folder_ / final_model_file_name,
                    as_parts(tensors.weight_shards()));
  worker.ranks.agree_on_root([&] {
    for (const NamedFile& file : inputs_.model_files)
      write_file(folder_ / file.name, file.contents);
    write_file(folder_ / trainer_state_file_name, trainer_state_text(state, options_, timetable));
    write_file(folder_ / engine_state_file_name, engine_state_text(state, options_));
    return "";
  });
  context_.log.info("saved the final model in {}", folder_.string());
  remove_old_checkpoints(state, true);
}

void RunFolder::save_results(const std::string& split, const Metrics& metrics) const {
  print_results(context_.log, split, metrics);
  context_.worker.ranks.agree_on_root([&] {
    write_results(folder_, split, metrics);
    return "";
  });
}

void RunFolder::remove_old_checkpoints(const RunState& state, bool finished) const {
  Retention rule{.run_id = state.run_id,
                 .step = state.step,
                 .limit = options_.output.save_total_limit,
                 .finished = finished};
  if (state.best && !state.best->checkpoint.empty()) rule.best_step = state.best->step;
  context_.worker.ranks.agree_on_root([&] {
    for (const CheckpointEntry& removed : apply_retention(folder_, rule)) {
      context_.log.info("removed {} (--save_total_limit {})", removed.folder.string(), rule.limit);
    }
    return "";
  });
}

}  // namespace lockstep
