// The builders of the model families, one source file each.
#pragma once

#include "lockstep/kernels/math.hpp"
#include "lockstep/models/model.hpp"
#include "lockstep/models/model_config.hpp"

namespace lockstep {

Model build_classifying_encoder(const ModelConfig& config);
Model build_llama(const ModelConfig& config);
Model build_mistral(const ModelConfig& config);
Model build_qwen2(const ModelConfig& config);
Model build_span_encoder(const ModelConfig& config);
Model build_t5(const ModelConfig& config);
Model build_translator(const ModelConfig& config);
Model build_vit(const ModelConfig& config);

// The activation that `key` names, by transformers' names.
Activation read_activation(const ModelConfig& config, const std::string& key,
                           const std::string& fallback = "gelu");

// The id under `key`, which must be below `vocabulary`.
int32_t read_token_id(const ModelConfig& config, const std::string& key, int32_t fallback,
                      int64_t vocabulary);

}  // namespace lockstep
