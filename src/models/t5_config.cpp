#include "t5_config.hpp"

#include <fmt/core.h>

#include "families.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep {
namespace {

// transformers derives two keys from feed_forward_proj, saves them, and then believes them first.
void read_feed_forward(const ModelConfig& config, T5Config& m) {
  constexpr std::string_view gated = "gated-";
  const std::string key = "feed_forward_proj";
  std::string name = config.text(key, "relu");
  m.gated = name.starts_with(gated);
  if (config.flag("is_gated_act", m.gated) != m.gated) {
    config.refuse("is_gated_act", fmt::format("it contradicts {}, which is {}", key, name));
  }
  if (m.gated) name = name == "gated-gelu" ? "gelu_new" : name.substr(gated.size());
  m.activation = config.has("dense_act_fn") ? read_activation(config, "dense_act_fn")
                                            : read_activation(config.with(key, name), key);
}

void read_buckets(const ModelConfig& config, T5Config& m) {
  const std::string key = "relative_attention_max_distance";
  m.buckets = static_cast<int>(config.size("relative_attention_num_buckets", 32, 4));
  m.max_distance = static_cast<int>(config.size(key, 128));
  if (m.max_distance <= m.buckets / 2) {
    config.refuse(key, fmt::format("it must be more than half of the {} buckets", m.buckets));
  }
}

int32_t read_decoder_start(const ModelConfig& config, int64_t vocabulary) {
  const std::string key =
      config.has("decoder_start_token_id") ? "decoder_start_token_id" : "pad_token_id";
  return read_token_id(config, key, 0, vocabulary);
}

}  // namespace

bool scales_decoder_output(const ModelConfig& config) {
  return config.flag("scale_decoder_outputs", config.flag("tie_word_embeddings", true));
}

T5Config read_t5(const ModelConfig& config) {
  if (!config.flag("is_encoder_decoder", true)) {
    config.refuse("is_encoder_decoder", "Lockstep runs T5 with both its encoder and its decoder");
  }
  T5Config m{.vocabulary = config.size("vocab_size", 32128),
             .hidden = config.size("d_model", 512),
             .head_size = config.size("d_kv", 64),
             .inner = config.size("d_ff", 2048),
             .encoder_layers = config.size("num_layers", 6),
             .heads = static_cast<int>(config.size("num_heads", 8)),
             .dropout = config.probability("dropout_rate", 0.1F),
             .epsilon = config.number("layer_norm_epsilon", 1e-6F),
             .initializer_factor = config.number("initializer_factor", 1),
             .tied = config.flag("tie_word_embeddings", true),
             .scales_output = scales_decoder_output(config)};
  m.decoder_layers = config.size("num_decoder_layers", m.encoder_layers);
  m.decoder_start = read_decoder_start(config, m.vocabulary);
  read_feed_forward(config, m);
  read_buckets(config, m);
  return m;
}

}  // namespace lockstep
