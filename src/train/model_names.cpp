#include "model_names.hpp"

#include <algorithm>

#include "lockstep/image/processor.hpp"
#include "lockstep/models/tuning.hpp"

namespace lockstep {
namespace {

std::string first_given(std::initializer_list<std::string> names) {
  const auto* const found = std::ranges::find_if_not(names, &std::string::empty);
  return found == names.end() ? "" : *found;
}

// Empty if the folder holds none of them.
std::string first_held(const Communicator& ranks, const fs::path& folder,
                       std::initializer_list<std::string_view> files) {
  return ranks.agree_on_root([&]() -> std::string {
    for (const std::string_view file : files) {
      if (fs::exists(folder / file)) return folder / file;
    }
    return "";
  });
}

// The flags of the run that made an adapter may be given again, and only they.
TuningOptions tuning_of(const AdapterConfig& adapter, const TuningOptions& flags,
                        const std::string& file) {
  TuningOptions tuning = adapter.tuning;
  tuning.freeze = flags.freeze;
  if (flags.lora_r == 0) return tuning;
  if (flags.lora_r != tuning.lora_r || flags.lora_alpha != tuning.lora_alpha) {
    throw InputError(
        "{}: this adapter has r {} and alpha {}, and the flags ask for {} and {}; leave the LoRA "
        "flags out to go on with it, or fold it in with 'lockstep export --merge' to start another",
        file, tuning.lora_r, tuning.lora_alpha, flags.lora_r, flags.lora_alpha);
  }
  if (flags.lora_dropout > 0) tuning.lora_dropout = flags.lora_dropout;
  // Loading the adapter's weights shows whether these name the same modules.
  if (!flags.lora_target_modules.empty()) tuning.lora_target_modules = flags.lora_target_modules;
  if (!flags.lora_modules_to_save.empty()) tuning.lora_modules_to_save = flags.lora_modules_to_save;
  return tuning;
}

// The user did not give the base model's name, so an error must say where it comes from.
void require_base(const RunContext& context, const std::string& base,
                  const std::string& adapter_file, const HubOptions& hub) {
  context.worker.ranks.agree_on_root([&] {
    try {
      return locate_model(base, ModelFiles::config, hub, context.log).string();
    } catch (const InputError& error) {
      throw InputError("the base model that {} names as base_model_name_or_path: {}", adapter_file,
                       error.what());
    }
  });
}

}  // namespace

ModelNames resolve_names(const RunContext& context, const TrainOptions& options) {
  const Communicator& ranks = context.worker.ranks;
  const ModelOptions& given = options.model;
  const std::string& name = given.model_name_or_path;
  const std::string& processor = options.task.images.processor_name;
  ModelNames names{.config = first_given({given.config_name, name}),
                   .tokenizer = first_given({given.tokenizer_name, name, given.config_name}),
                   .image_processor = first_given({processor, name, given.config_name}),
                   .weights = {.base = name},
                   .tuning = options.tuning};
  if (name.empty()) return names;
  const fs::path folder = locate_on_root(context, name, ModelFiles::config, options.hub);
  const std::string adapter_file = first_held(ranks, folder, {adapter_config_name});
  if (adapter_file.empty()) return names;

  AdapterConfig adapter;
  ranks.agree([&] {
    adapter = read_adapter_config(adapter_file);
    names.tuning = tuning_of(adapter, options.tuning, adapter_file);
    if (adapter.base_model.empty()) {
      throw InputError("{}: it names no base model, without which an adapter is of no use",
                       adapter_file);
    }
  });
  require_base(context, adapter.base_model, adapter_file, options.hub);
  names.weights = {.base = adapter.base_model, .adapter = name};
  names.config = first_given(
      {given.config_name, first_held(ranks, folder, {base_config_name}), adapter.base_model});
  if (first_held(ranks, folder, {"tokenizer.json", "tokenizer.model", "spiece.model"}).empty()) {
    names.tokenizer = first_given({given.tokenizer_name, adapter.base_model});
  }
  if (first_held(ranks, folder, {image_processor_name}).empty()) {
    names.image_processor = first_given({processor, adapter.base_model});
  }
  return names;
}

}  // namespace lockstep
