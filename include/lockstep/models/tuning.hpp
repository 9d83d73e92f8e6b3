// Freezes weights and adds LoRA adapters to a model of any family, and describes them to PEFT.
#pragma once

#include <string_view>

#include "lockstep/base/files.hpp"
#include "lockstep/models/model.hpp"
#include "lockstep/models/options.hpp"

namespace lockstep {

inline constexpr std::string_view adapter_config_name = "adapter_config.json";
inline constexpr std::string_view adapter_weights_name = "adapter_model.safetensors";
// The base model's config.json, beside an adapter. Under its own name, transformers would take the
// folder for a whole model.
inline constexpr std::string_view base_config_name = "base_config.json";

// Before the model has memory. Moves frozen slots to groups of their own, and leaves no group
// empty. A name that matches nothing, or leaving nothing to train, is an InputError.
void tune(Model& model, const TuningOptions& options);

struct AdapterConfig {
  std::string base_model;  // A name on the Hub, or an absolute path.
  TuningOptions tuning;
  std::string task;  // What a config that was read says it is for; empty if it does not say.
};

// The text of adapter_config.json for a model that was tuned with these options.
std::string adapter_config_text(const Model& model, const AdapterConfig& config);
// Ours or PEFT's. A variant of LoRA that we do not compute is refused by its key.
AdapterConfig read_adapter_config(const fs::path& file);

}  // namespace lockstep
