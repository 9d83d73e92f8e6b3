#include "merge.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/models/weights.hpp"
#include "merged_weights.hpp"

namespace lockstep {
namespace {

constexpr std::string_view generation_config_name = "generation_config.json";
constexpr std::string_view image_processor_file = "preprocessor_config.json";
constexpr size_t names_shown = 8;

StoredModel open_base(const std::string& name, const ExportOptions& options, Log& log) {
  try {
    StoredModel base = open_stored_model(locate_model(name, ModelFiles::weights, options.hub, log));
    if (base.is_adapter) throw InputError("{} is itself an adapter; merge that first", name);
    return base;
  } catch (const InputError& error) {
    throw InputError("the adapter's base model: {}{}", error.what(),
                     options.base_model.empty() ? " (--base_model names another)" : "");
  }
}

// The adapter's own tokenizer may have been changed for it, so the two are never mixed.
void add_files_of_base(SmallFiles& files, const StoredModel& base, const std::string& name,
                       const ExportOptions& options, Log& log) {
  for (const std::string_view file : {generation_config_name, image_processor_file}) {
    if (const auto found = base.files.find(file); found != base.files.end()) files.insert(*found);
  }
  if (has_tokenizer(files)) return;
  try {
    files.merge(read_small_files(locate_model(name, ModelFiles::tokenizer, options.hub, log)));
  } catch (const InputError& error) {
    log.info("the base model's tokenizer: {}", error.what());
  }
}

}  // namespace

StoredModel merge_into_base(StoredModel adapter, const ExportOptions& options, Log& log) {
  const AdapterConfig settings = read_adapter_config(adapter.folder / adapter_config_name);
  const std::string name = options.base_model.empty() ? settings.base_model : options.base_model;
  StoredModel base = open_base(name, options, log);
  ModelConfig config(adapter.files.contains(base_config_name) ? adapter.folder / base_config_name
                                                              : base.folder / model_config_name);
  if (weights_decide_tying(config) && stores_own_head(*base.weights)) config = untied(config);
  // A language model's or T5's adapter may have been given any task_type.
  const bool has_head = std::ranges::count(tasks_of(config), settings.task) > 0;
  const Model model = has_head ? build_model(config, settings.task) : build_model(config);
  const TuningOptions& lora = settings.tuning;
  auto weights = std::make_unique<MergedWeights>(
      model, std::move(base.weights), std::move(adapter.weights), lora.lora_r,
      static_cast<float>(lora.lora_alpha / static_cast<double>(lora.lora_r)));

  log.info("merging the adapter into {}", name);
  if (!weights->unused().empty()) log.info("  left out: {}", join(weights->unused(), names_shown));
  if (!options.dtype && base.dtype != DType::f32) {
    log.info("  the sums are rounded to its {}; --dtype float32 keeps them", name_of(base.dtype));
  }
  if (weights->unties()) {
    log.info("  the adapter changes tied weights, so they are stored apart");
    config = untied(config);
  }

  SmallFiles files = std::move(adapter.files);
  add_files_of_base(files, base, name, options, log);
  files.erase(std::string(adapter_config_name));
  files[std::string(model_config_name)] = config.saved_as(model.architecture);
  return {.folder = base.folder,
          .weights = std::move(weights),
          .files = std::move(files),
          .dtype = base.dtype};
}

}  // namespace lockstep
