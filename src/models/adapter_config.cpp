// adapter_config.json, as PEFT reads and writes it.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/models/tuning.hpp"
#include "tuning_names.hpp"

namespace lockstep {
namespace {

// Keys that are read below, and keys that say nothing of what a saved adapter computes.
constexpr std::array<std::string_view, 18> understood_keys{"peft_type",
                                                           "task_type",
                                                           "base_model_name_or_path",
                                                           "revision",
                                                           "r",
                                                           "lora_alpha",
                                                           "lora_dropout",
                                                           "target_modules",
                                                           "modules_to_save",
                                                           "bias",
                                                           "init_lora_weights",
                                                           "auto_mapping",
                                                           "ensure_weight_tying",
                                                           "inference_mode",
                                                           "layers_pattern",
                                                           "megatron_core",
                                                           "peft_version",
                                                           "qalora_group_size"};

// PEFT's names for the tasks. It has none for images.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> task_types{{
    {"causal-lm", "CAUSAL_LM"},
    {"question-answering", "QUESTION_ANS"},
    {"seq2seq", "SEQ_2_SEQ_LM"},
    {"text-classification", "SEQ_CLS"},
}};

std::string read_task(const ModelConfig& config) {
  if (!config.has("task_type")) return "";
  std::vector<std::string> types;
  for (const auto& [task, type] : task_types) {
    if (type == config.text("task_type", "")) return std::string(task);
    types.emplace_back(type);
  }
  config.refuse("task_type", "Lockstep supports " + join(types));
}

// Every variant of LoRA is a key that is off by default, so one that PEFT adds later is refused
// too.
void refuse_variants(const ModelConfig& config, const Json& values) {
  for (const auto& [key, value] : values.items()) {
    const bool is_off = value.empty() || value == false;
    if (is_off || std::ranges::find(understood_keys, key) != understood_keys.end()) continue;
    config.refuse(key, "Lockstep computes plain LoRA only");
  }
  if (config.text("peft_type", "") != "LORA") config.refuse("peft_type", "Lockstep supports LORA");
  if (config.text("bias", "none") != "none") config.refuse("bias", "Lockstep supports none");
  if (config.text("revision", "main") != "main") {
    config.refuse("revision",
                  "download that revision of the base model, and name its folder instead");
  }
  const Json start = values.value("init_lora_weights", Json(true));
  if (!start.is_boolean() && start != "gaussian" && start != "orthogonal") {
    config.refuse("init_lora_weights",
                  "Lockstep supports true, false, gaussian and orthogonal, which leave the base "
                  "model's weights as they are");
  }
}

std::vector<std::string> read_targets(const ModelConfig& config, const Json& values) {
  const std::string key = "target_modules";
  if (!config.has(key) || !values[key].is_string()) return config.texts(key);
  if (config.text(key, "") != all_linear) {
    config.refuse(key, "Lockstep supports a list of names or all-linear, not a regular expression");
  }
  return {std::string(all_linear)};
}

// Names in place of all-linear, since not every reader of adapters knows that word.
std::vector<std::string> written_targets(const Model& model, const TuningOptions& options) {
  const std::vector<std::string>& targets = lora_targets_of(model, options);
  if (std::ranges::find(targets, all_linear) == targets.end()) return targets;
  std::set<std::string> names;
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (slot.is_adapter) names.insert(last_component(module_of(module_of(slot.name))));
    }
  }
  return {names.begin(), names.end()};
}

nlohmann::json task_type_of(const Model& model) {
  for (const auto& [task, type] : task_types) {
    if (task == model.task) return type;
  }
  return nullptr;
}

}  // namespace

std::string adapter_config_text(const Model& model, const AdapterConfig& config) {
  using Sorted = nlohmann::json;
  const TuningOptions& tuning = config.tuning;
  const std::vector<std::string> whole = modules_to_save_of(model, tuning);
  const double alpha = tuning.lora_alpha;  // PEFT declares it an int, and takes any number.
  const bool is_int = alpha == std::floor(alpha) && alpha < 0x1p31;
  const Sorted values{
      {"peft_type", "LORA"},
      {"task_type", task_type_of(model)},
      {"base_model_name_or_path", config.base_model.empty() ? Sorted() : Sorted(config.base_model)},
      {"r", tuning.lora_r},
      {"lora_alpha", is_int ? Sorted(static_cast<int64_t>(alpha)) : Sorted(alpha)},
      {"lora_dropout", tuning.lora_dropout},
      {"target_modules", written_targets(model, tuning)},
      {"modules_to_save", whole.empty() ? Sorted() : Sorted(whole)},
      {"bias", "none"},
      {"fan_in_fan_out", false},
      {"inference_mode", true}};
  return values.dump(2) + "\n";
}

AdapterConfig read_adapter_config(const fs::path& file) {
  const Json values = read_json_object(file);
  const ModelConfig config(file);
  refuse_variants(config, values);
  AdapterConfig adapter{
      .base_model = config.text("base_model_name_or_path", ""),
      .tuning = TuningOptions{.lora_r = config.size("r", 8),
                              .lora_target_modules = read_targets(config, values),
                              .lora_modules_to_save = config.texts("modules_to_save")},
      .task = read_task(config)};
  // The config checks these two, and would round them to f32.
  TuningOptions& tuning = adapter.tuning;
  if (config.number("lora_alpha", -1) >= 0) tuning.lora_alpha = values["lora_alpha"].get<double>();
  if (config.probability("lora_dropout", 0) > 0) {
    tuning.lora_dropout = values["lora_dropout"].get<double>();
  }
  // PEFT lists a head among all-linear's targets even when it trains that head whole instead.
  std::erase_if(tuning.lora_target_modules, [&](const std::string& target) {
    return std::ranges::any_of(tuning.lora_modules_to_save, [&](const std::string& whole) {
      return has_components(target, whole);
    });
  });
  // For a classifier it lists the heads of all families. The model knows its own.
  if (config.text("task_type", "") == "SEQ_CLS") {
    for (const char* head : {"score", "pre_classifier"})
      std::erase(tuning.lora_modules_to_save, head);
  }
  return adapter;
}

}  // namespace lockstep
