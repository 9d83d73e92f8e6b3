// The Llama family: Llama 1 to 3, and Mistral and Qwen2 as variations of it.
#include <fmt/core.h>

#include <algorithm>

#include "families.hpp"
#include "lockstep/nn/layers.hpp"
#include "rope.hpp"

namespace lockstep {
namespace {

struct Llama {
  int64_t vocabulary, positions, hidden, layers, heads, key_heads, head_size, inner;
  int64_t padding_id;  // -1 for none
  Activation activation;
  float epsilon, deviation, attention_dropout;
  bool tied, qkv_bias, attention_out_bias, mlp_bias;
  Rotary rotary;
};

// The defaults in which the three differ.
struct LlamaDefaults {
  int64_t vocabulary, positions, inner;
  int64_t key_heads;  // 0 for as many as there are heads
};

class TokenEmbeddings final : public Unit {
 public:
  TokenEmbeddings(ParameterGroup& group, const Llama& m)
      : words_(group, group.name, m.vocabulary, m.hidden,
               {.deviation = m.deviation, .zero_row = m.padding_id}) {}

  Var forward(Var start) const override {
    return words_(*start.tape, start.tape->pass().batch().tokens);
  }
  const Parameter& table() const { return words_.table(); }

 private:
  Embedding words_;
};

class DecoderBlock final : public Unit {
 public:
  DecoderBlock(ParameterGroup& group, const Llama& m, int layer)
      : attention_norm_(group, group.name + ".input_layernorm", m.hidden, m.epsilon),
        mlp_norm_(group, group.name + ".post_attention_layernorm", m.hidden, m.epsilon),
        qkv_(group,
             {{group.name + ".self_attn.q_proj", m.heads * m.head_size},
              {group.name + ".self_attn.k_proj", m.key_heads * m.head_size},
              {group.name + ".self_attn.v_proj", m.key_heads * m.head_size}},
             {m.hidden, m.deviation, m.qkv_bias}),
        attention_out_(group, {{group.name + ".self_attn.o_proj", m.hidden}},
                       {m.heads * m.head_size, m.deviation, m.attention_out_bias}),
        gate_up_(group,
                 {{group.name + ".mlp.gate_proj", m.inner}, {group.name + ".mlp.up_proj", m.inner}},
                 {m.hidden, m.deviation, m.mlp_bias}),
        down_(group, {{group.name + ".mlp.down_proj", m.hidden}},
              {m.inner, m.deviation, m.mlp_bias}),
        rotary_(m.rotary),
        attention_{.heads = static_cast<int>(m.heads),
                   .dropout = m.attention_dropout,
                   .key_heads = static_cast<int>(m.key_heads),
                   .causal = true,
                   .rotary = &rotary_,
                   .layer = layer},
        activation_(m.activation) {}

  Var forward(Var x) const override {  // x: [tokens, hidden]
    x = attention_out_.added_to(x, attention(qkv_(attention_norm_(x)), attention_));
    return down_.added_to(x, gate(gate_up_(mlp_norm_(x)), activation_));
  }

 private:
  RmsNorm attention_norm_;
  RmsNorm mlp_norm_;
  Linear qkv_;
  Linear attention_out_;
  Linear gate_up_;
  Linear down_;
  Rotary rotary_;
  SelfAttention attention_;
  Activation activation_;
};

class NextTokenHead final : public Unit {
 public:
  NextTokenHead(ParameterGroup& group, const Llama& m, const Parameter& embeddings)
      : norm_(group, "model.norm", m.hidden, m.epsilon),
        head_(m.tied ? embeddings
                     : group.add({{"lm_head.weight",
                                   {m.vocabulary, m.hidden},
                                   {.deviation = m.deviation}}})) {}

  Var forward(Var x) const override { return head_(norm_(x)); }

 private:
  RmsNorm norm_;
  VocabularyHead head_;
};

Model assemble(const std::string& family, const Llama& m) {
  Model model{.architecture = family + "ForCausalLM",
              .base_prefix = "model.",
              .limits = {.vocabulary = m.vocabulary, .positions = m.positions},
              .cache = {.layers = m.layers, .width = m.key_heads * m.head_size},
              .lora_targets = {"q_proj", "v_proj"}};
  model.width = m.hidden;
  model.label_owner = LabelOwner::token;
  const TokenEmbeddings& embeddings = model.add_unit<TokenEmbeddings>("model.embed_tokens", m);
  for (int layer = 0; layer < m.layers; ++layer) {
    model.add_unit<DecoderBlock>(fmt::format("model.layers.{}", layer), m, layer);
  }
  model.add_unit<NextTokenHead>("lm_head", m, embeddings.table());
  if (m.tied) {
    std::vector<int>& used = model.units.back().groups;
    used.insert(used.begin(), 0);
    model.tied_names["lm_head.weight"] = "model.embed_tokens.weight";
  }
  return model;
}

void read_heads(const ModelConfig& config, int64_t default_key_heads, Llama& m) {
  m.heads = config.size("num_attention_heads", 32);
  const std::string key = "num_key_value_heads";
  m.key_heads =
      config.size(key, default_key_heads == 0 || config.is_null(key) ? m.heads : default_key_heads);
  if (m.heads % m.key_heads != 0) {
    config.refuse(key,
                  fmt::format("{} does not divide the {} attention heads", m.key_heads, m.heads));
  }
  const bool is_given = config.has("head_dim");
  if (!is_given && m.hidden % m.heads != 0) {
    config.refuse("num_attention_heads", fmt::format("it must divide the width, {}", m.hidden));
  }
  m.head_size = config.size("head_dim", m.hidden / m.heads);
  if (m.head_size % 2 != 0) {
    config.refuse(is_given ? "head_dim" : "num_attention_heads",
                  fmt::format("rotary positions need heads of an even size, not {}", m.head_size));
  }
}

// A negative id counts from the end, as in torch.nn.Embedding.
int64_t read_padding_id(const ModelConfig& config, int64_t vocabulary) {
  if (!config.has("pad_token_id")) return -1;
  const int64_t id = config.size("pad_token_id", 0, -vocabulary);
  if (id >= vocabulary) {
    config.refuse("pad_token_id", fmt::format("it must be below {}", vocabulary));
  }
  return id < 0 ? id + vocabulary : id;
}

Llama read_llama(const ModelConfig& config, const LlamaDefaults& defaults) {
  if (!config.flag("is_causal", true)) {
    config.refuse("is_causal", "Lockstep runs this family as a decoder only");
  }
  Llama m{.vocabulary = config.size("vocab_size", defaults.vocabulary),
          .positions = config.size("max_position_embeddings", defaults.positions),
          .hidden = config.size("hidden_size", 4096),
          .layers = config.size("num_hidden_layers", 32),
          .inner = config.size("intermediate_size", defaults.inner),
          .activation = read_activation(config, "hidden_act", "silu"),
          .epsilon = config.number("rms_norm_eps", 1e-6F),
          .deviation = config.number("initializer_range", 0.02F),
          .attention_dropout = config.probability("attention_dropout", 0),
          .tied = config.flag("tie_word_embeddings", false)};
  read_heads(config, defaults.key_heads, m);
  m.padding_id = read_padding_id(config, m.vocabulary);
  m.rotary = read_rotary(config, m.head_size, m.positions);
  return m;
}

// A sequence that fits in the window is not changed by it, so longer ones are not taken.
void keep_within_window(const ModelConfig& config, Llama& m) {
  if (config.is_null("sliding_window")) return;
  m.positions = std::min(m.positions, config.size("sliding_window", 4096));
}

bool has_sliding_layer(const ModelConfig& config, int64_t layers) {
  const bool slides = config.flag("use_sliding_window", false);
  const int64_t full_layers = config.size("max_window_layers", 28, 0);
  if (!config.has("layer_types")) return slides && full_layers < layers;
  bool found = false;
  for (const std::string& type : config.texts("layer_types")) {
    if (type != "full_attention" && type != "sliding_attention") {
      config.refuse("layer_types", "Lockstep supports full_attention, sliding_attention");
    }
    found = found || type == "sliding_attention";
  }
  return slides && found;
}

}  // namespace

Model build_llama(const ModelConfig& config) {
  Llama m = read_llama(config, {.vocabulary = 32000, .positions = 2048, .inner = 11008});
  m.qkv_bias = m.attention_out_bias = config.flag("attention_bias", false);
  m.mlp_bias = config.flag("mlp_bias", false);
  return assemble("Llama", m);
}

Model build_mistral(const ModelConfig& config) {
  Llama m = read_llama(config,
                       {.vocabulary = 32000, .positions = 131072, .inner = 14336, .key_heads = 8});
  keep_within_window(config, m);
  return assemble("Mistral", m);
}

Model build_qwen2(const ModelConfig& config) {
  Llama m = read_llama(config,
                       {.vocabulary = 151936, .positions = 32768, .inner = 22016, .key_heads = 32});
  m.qkv_bias = true;
  if (has_sliding_layer(config, m.layers)) keep_within_window(config, m);
  return assemble("Qwen2", m);
}

}  // namespace lockstep
