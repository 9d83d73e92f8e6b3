#include "agreement.hpp"

#include <fmt/format.h>

#include "lockstep/base/wording.hpp"
#include "run_settings.hpp"

namespace lockstep {
namespace {

template <class... Values>
std::string listed(const Values&... values) {
  return (fmt::format("{} ", values) + ...);
}

std::string text_of(const Interval& interval) {
  return listed(static_cast<int>(interval.strategy), interval.steps);
}

}  // namespace

void require_same(const Communicator& ranks, std::string_view what, const std::string& value) {
  std::string roots = value;
  ranks.broadcast(roots);
  ranks.agree([&] {
    if (value == roots) return;
    throw InputError(
        "this rank and rank 0 differ in {}; all ranks need the same flags and the same files",
        what);
  });
}

void require_same_options(const Communicator& ranks, const TrainOptions& options) {
  const BatchOptions& batches = options.batches;
  const BestModelOptions& best = options.best;
  const OutputOptions& output = options.output;
  RunSettings settings = settings_of(options);
  settings["work to do"] = listed(options.do_train, options.do_eval, options.do_predict,
                                  options.model.model_name_or_path.empty());
  settings["--profile"] = listed(output.profile);
  settings["device"] = listed(static_cast<int>(options.device.device), options.device.tf32);
  settings["ZeRO stage"] = listed(options.parallel.zero_stage, options.parallel.offload_optimizer,
                                  options.parallel.offload_param);
  const PlacementOptions& placement = options.placement;
  std::string& placing = settings["placement"];
  placing = listed(options.parallel.pipeline_parallel_size, options.parallel.gradient_checkpointing,
                   placement.automatic, placement.max_cpu_memory.value_or(0));
  for (const int64_t cap : placement.max_memory) placing += listed(cap);
  for (const auto& [name, device] : placement.device_map) placing += listed(name, device);
  const LossScaleOptions& scale = options.loss_scale;
  settings["loss scale"] =
      listed(scale.dynamic, scale.initial, scale.growth_interval, scale.hysteresis, scale.minimum);
  const TuningOptions& tuning = options.tuning;
  settings["LoRA and freezing flags"] = listed(
      tuning.lora_r, tuning.lora_alpha, tuning.lora_dropout, join(tuning.lora_target_modules),
      join(tuning.lora_modules_to_save), join(tuning.freeze));
  settings["batch sizes"] =
      listed(batches.per_device_train_batch_size, batches.per_device_eval_batch_size,
             batches.gradient_accumulation_steps);
  settings["length of the run"] = listed(batches.num_train_epochs, batches.max_steps);
  settings["intervals"] =
      listed(text_of(options.logging), text_of(options.evaluation), text_of(options.saving),
             options.logging_first_step, options.eval_on_start, options.eval_delay);
  settings["best-model flags"] =
      listed(best.load_best_model_at_end, best.metric, best.greater_is_better,
             best.early_stopping_patience, best.early_stopping_threshold);
  settings["output flags"] =
      listed(output.output_dir, output.overwrite_output_dir, output.resume_from_checkpoint,
             output.save_only_model, name_of(output.save_dtype), output.background_save);
  for (const auto& [name, value] : settings) require_same(ranks, "the " + name, value);
}

void require_same_inputs(const Communicator& ranks, const Inputs& inputs) {
  require_same(ranks, "the model's config", inputs.model_files.front().contents);
  for (const auto& [flag, data] : {std::pair{"--train_file", inputs.train.get()},
                                   {"--validation_file", inputs.validation.get()},
                                   {"--test_file", inputs.test.get()}}) {
    if (data == nullptr) continue;
    require_same(ranks, fmt::format("the examples from {}", flag), fingerprint(*data));
  }
}

}  // namespace lockstep
