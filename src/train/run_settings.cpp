#include "run_settings.hpp"

#include <algorithm>

#include "lockstep/base/hash.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/image/processor.hpp"
#include "lockstep/optim/schedule.hpp"
#include "lockstep/tasks/images.hpp"

namespace lockstep {
namespace {

constexpr const char* precision_setting = "precision";
constexpr const char* tuning_setting = "choice of trained weights";
constexpr const char* all_weights = "all";

uint64_t hash_values(std::span<const int32_t> values, uint64_t seed) {
  return hash_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, seed);
}

std::string model_identity(const std::string& name) {
  if (name.empty()) return "random weights";
  return fs::exists(name) ? fs::canonical(name).string() : name;
}

std::string data_order(const TrainOptions& options) {
  std::string order = "sequential";
  if (options.batches.shuffle) {
    order = fmt::format("shuffled by seed {}", options.data_seed.value_or(options.seed));
  }
  const BatchOptions& batches = options.batches;
  if (batches.has_pools()) {
    order += fmt::format(", in pools of {} {}, counted in {}, with the loss by {}",
                         batches.pool_batches + batches.pool_examples,
                         batches.pool_batches > 0 ? "batches" : "examples",
                         batches.in_tokens ? "tokens" : "examples",
                         batches.loss_by_example ? "example" : "target");
  }
  return batches.drop_last ? order + ", without the last batch" : order;
}

// The kind, and those of its own arguments that do not follow from the run's length.
std::string schedule_identity(const ScheduleOptions& schedule) {
  std::string text(name_of(schedule.kind));
  const auto add = [&](std::string_view name, const auto& value) {
    if (value) text += fmt::format(", {} {}", name, *value);
  };
  add("starting share", schedule.warmup_start_share);
  add("lowest rate", schedule.min_lr);
  add("lowest share", schedule.min_lr_share);
  add("cycles", schedule.cycles);
  add("timescale", schedule.timescale);
  if (schedule.kind >= ScheduleKind::opennmt_stepwise) return Schedule(schedule, 1).describe();
  if (schedule.power != 1) text += fmt::format(", power {}", schedule.power);
  return text;
}

std::string tuning_identity(const Model& model, const TuningOptions& tuning) {
  if (tuning.lora_r == 0 && tuning.freeze.empty()) return all_weights;
  uint64_t hash = 0;
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (group->trainable && !slot.frozen) hash = hash_bytes(slot.name, hash);
    }
  }
  std::string tensors = fmt::format("tensors with hash {:016x}", hash);
  if (tuning.lora_r == 0) return tensors;
  return fmt::format("LoRA with r {}, alpha {} and dropout {}, {}", tuning.lora_r,
                     tuning.lora_alpha, tuning.lora_dropout, tensors);
}

std::string image_preparation(const TrainOptions& options, const Inputs& inputs) {
  const auto file = std::ranges::find(inputs.model_files, image_processor_name, &NamedFile::name);
  return fmt::format("{}, settings with hash {:016x}",
                     options.task.images.augment ? "augmented" : "not augmented",
                     hash_bytes(file->contents));
}

// Scores on different data cannot be compared, so the data is part of the goal.
std::string goal_of(const TrainOptions& options, const Inputs& inputs) {
  if (inputs.best_metric.empty()) return "none";
  std::string goal =
      fmt::format("{} {} on {}", options.best.greater_is_better ? "highest" : "lowest",
                  inputs.best_metric, fingerprint(*inputs.validation));
  if (inputs.search && inputs.best_metric != "eval_loss") goal += "; " + describe(*inputs.search);
  if (options.best.joint_metrics.size() > 1) goal += "; by " + join(options.best.joint_metrics);
  return goal;
}

}  // namespace

std::string fingerprint(const Dataset& data) {
  const Computing computing;
  const std::optional<uint64_t> known = data.known_hash();
  uint64_t hash = known.value_or(0);
  for (int64_t id = 0; !known && id < data.size(); ++id) {
    const Batch example = data.batch({&id, 1});
    hash = hash_values(example.labels, hash_values(example.tokens, hash));
    if (data.images() != nullptr) hash = hash_bytes(data.images()->name(id), hash);
  }
  return fmt::format("{} examples with hash {:016x}", data.size(), hash);
}

RunSettings settings_of(const TrainOptions& options) {
  return {
      {"seed", std::to_string(options.seed)},
      {"data order", data_order(options)},
      {"optimizer", Optimizer(options.optimizer).describe()},
      {"learning rate", fmt::format("{}", options.schedule.learning_rate)},
      {"label smoothing", fmt::format("{}", options.label_smoothing)},
      {precision_setting, std::string(name_of(options.parallel.dtype))},
      {"schedule", schedule_identity(options.schedule)},
      {"warm-up",
       fmt::format("{}", options.schedule.warmup_steps > 0 ? options.schedule.warmup_steps
                                                           : options.schedule.warmup_ratio)},
  };
}

RunSettings settings_of(const Communicator& ranks, const TrainOptions& options,
                        const Inputs& inputs) {
  RunSettings settings = settings_of(options);
  // One path may lead to different places on different nodes.
  settings["model"] =
      ranks.agree_on_root([&] { return model_identity(options.model.model_name_or_path); });
  settings["model config"] =
      fmt::format("hash {:016x}", hash_bytes(inputs.model_files.front().contents));
  settings[tuning_setting] = tuning_identity(inputs.model, inputs.tuning);
  settings["training data"] = fingerprint(*inputs.train);
  if (inputs.image_processor)
    settings["preparation of images"] = image_preparation(options, inputs);
  settings[best_metric_setting] = goal_of(options, inputs);
  return settings;
}

std::vector<std::string> differences(const RunSettings& before, const RunSettings& now) {
  // A run that recorded none of these trained every weight, in f32, without smoothing.
  RunSettings known = before;
  known.try_emplace(precision_setting, name_of(DType::f32));
  known.try_emplace(tuning_setting, all_weights);
  known.try_emplace("label smoothing", "0");
  std::vector<std::string> found;
  for (const auto& [name, value] : now) {
    const auto earlier = known.find(name);
    if (earlier == known.end() || earlier->second == value) continue;
    found.push_back(fmt::format("the {} was '{}' and is now '{}'", name, earlier->second, value));
  }
  return found;
}

}  // namespace lockstep
