// T5, T5 v1.1 and Flan-T5. From the encoder's final norm on, the tensor between two units holds the
// encoder's output above the decoder's rows, so that it can cross a pipeline like any other.
#include <fmt/core.h>

#include <cmath>

#include "families.hpp"
#include "lockstep/nn/layers.hpp"
#include "lockstep/nn/position_bias.hpp"
#include "t5_config.hpp"

namespace lockstep {
namespace {

// Relative positions set no limit, so this is merely the largest size that a config may give.
constexpr int64_t unlimited_positions = 1 << 24;

// Makes the layers that its config describes, with transformers' first values.
struct T5 : T5Config {
  int64_t attended() const { return heads * head_size; }
  float deviation(int64_t fan_in) const {
    return initializer_factor / std::sqrt(static_cast<float>(fan_in));
  }
  // The scores are not scaled. The queries start that much smaller instead.
  Linear::Output query(const std::string& attention) const {
    return {attention + ".q", attended(), deviation(hidden * head_size)};
  }
  Linear linear(ParameterGroup& group, const std::vector<Linear::Output>& outputs,
                int64_t inputs) const {
    return {group, outputs, {inputs, deviation(inputs), false}};
  }
  RmsNorm norm(ParameterGroup& group, const std::string& name) const {
    return {group, name, hidden, epsilon, initializer_factor};
  }
};

class SelfAttentionLayer {
 public:
  SelfAttentionLayer(ParameterGroup& group, const std::string& name, const T5& m, PositionBias bias,
                     bool causal, int layer)
      : norm_(m.norm(group, name + ".layer_norm")),
        qkv_(m.linear(group,
                      {m.query(name + ".SelfAttention"),
                       {name + ".SelfAttention.k", m.attended()},
                       {name + ".SelfAttention.v", m.attended()}},
                      m.hidden)),
        out_(m.linear(group, {{name + ".SelfAttention.o", m.hidden}}, m.attended())),
        bias_(std::move(bias)),
        attention_{.heads = m.heads,
                   .dropout = m.dropout,
                   .causal = causal,
                   .layer = layer,
                   .scaled = false,
                   .bias = &bias_} {}

  Var operator()(Var x) const {
    return out_.added_to(x, attention(qkv_(norm_(x)), attention_), attention_.dropout);
  }

 private:
  RmsNorm norm_;
  Linear qkv_;
  Linear out_;
  PositionBias bias_;
  SelfAttention attention_;
};

class CrossAttentionLayer {
 public:
  CrossAttentionLayer(ParameterGroup& group, const std::string& name, const T5& m, int layer)
      : norm_(m.norm(group, name + ".layer_norm")),
        query_(m.linear(group, {m.query(name + ".EncDecAttention")}, m.hidden)),
        key_value_(m.linear(group,
                            {{name + ".EncDecAttention.k", m.attended()},
                             {name + ".EncDecAttention.v", m.attended()}},
                            m.hidden)),
        out_(m.linear(group, {{name + ".EncDecAttention.o", m.hidden}}, m.attended())),
        attention_{.heads = m.heads, .dropout = m.dropout, .layer = layer, .scaled = false} {}

  Var operator()(Var x, Var encoded) const {
    const Var query = query_(norm_(x));
    const Var mixed = cross_attention(query, key_value_(encoded), attention_);
    return out_.added_to(x, mixed, attention_.dropout);
  }

 private:
  RmsNorm norm_;
  Linear query_;
  Linear key_value_;
  Linear out_;
  CrossAttention attention_;
};

class FeedForwardLayer {
 public:
  FeedForwardLayer(ParameterGroup& group, const std::string& name, const T5& m)
      : norm_(m.norm(group, name + ".layer_norm")),
        up_(m.linear(group, inner_outputs(name + ".DenseReluDense.wi", m), m.hidden)),
        down_(m.linear(group, {{name + ".DenseReluDense.wo", m.hidden}}, m.inner)),
        activate_(m.gated ? gate : activated),
        activation_(m.activation),
        dropout_(m.dropout) {}

  Var operator()(Var x) const {
    return down_.added_to(x, activate_(up_(norm_(x)), activation_, dropout_), dropout_);
  }

 private:
  static std::vector<Linear::Output> inner_outputs(const std::string& name, const T5& m) {
    if (m.gated) return {{name + "_0", m.inner}, {name + "_1", m.inner}};
    return {{name, m.inner}};
  }

  RmsNorm norm_;
  Linear up_;
  Linear down_;
  LazyVar (*activate_)(Var, Activation, float);
  Activation activation_;
  float dropout_;
};

class SourceEmbeddings final : public Unit {
 public:
  SourceEmbeddings(ParameterGroup& group, const T5& m)
      : words_(group, group.name, m.vocabulary, m.hidden, {.deviation = m.initializer_factor}),
        dropout_(m.dropout) {}

  Var forward(Var start) const override {
    return dropout(words_(*start.tape, start.tape->pass().batch().tokens), dropout_);
  }
  const Embedding& words() const { return words_; }

 private:
  Embedding words_;
  float dropout_;
};

class EncoderBlock final : public Unit {
 public:
  EncoderBlock(ParameterGroup& group, const T5& m, const PositionBias& bias)
      : attention_(group, group.name + ".layer.0", m, bias, false, 0),
        feed_forward_(group, group.name + ".layer.1", m) {}

  Var forward(Var x) const override { return feed_forward_(attention_(x)); }

 private:
  SelfAttentionLayer attention_;
  FeedForwardLayer feed_forward_;
};

// Ends the encoder, and starts the decoder.
class TargetEmbeddings final : public Unit {
 public:
  TargetEmbeddings(ParameterGroup& group, const T5& m, Embedding words)
      : norm_(m.norm(group, group.name)), words_(std::move(words)), dropout_(m.dropout) {}

  Var forward(Var x) const override {
    const Var encoded = dropout(norm_(x), dropout_);
    const Var target = words_(*x.tape, x.tape->pass().batch().target_tokens, Side::target);
    return join_sides(encoded, dropout(target, dropout_));
  }

 private:
  RmsNorm norm_;
  Embedding words_;
  float dropout_;
};

class UnitOfBothSides : public Unit {
 public:
  int64_t input_rows(const Batch& batch) const final {
    return std::ssize(batch.tokens) + std::ssize(batch.target_tokens);
  }
};

class DecoderBlock final : public UnitOfBothSides {
 public:
  DecoderBlock(ParameterGroup& group, const T5& m, const PositionBias& bias, int layer)
      : attention_(group, group.name + ".layer.0", m, bias, true, layer),
        cross_attention_(group, group.name + ".layer.1", m, layer),
        feed_forward_(group, group.name + ".layer.2", m) {}

  Var forward(Var both) const override {
    const auto [encoded, x] = split_sides(both);
    return join_sides(encoded, feed_forward_(cross_attention_(attention_(x), encoded)));
  }

 private:
  SelfAttentionLayer attention_;
  CrossAttentionLayer cross_attention_;
  FeedForwardLayer feed_forward_;
};

class TargetHead final : public UnitOfBothSides {
 public:
  TargetHead(ParameterGroup& group, const T5& m, const Parameter& embeddings)
      : norm_(m.norm(group, "decoder.final_layer_norm")),
        head_(VocabularyHead(m.tied ? embeddings
                                    : group.add({{"lm_head.weight",
                                                  {m.vocabulary, m.hidden},
                                                  {.deviation = m.initializer_factor}}}))
                  .scaled_by(m.scales_output ? 1 / std::sqrt(static_cast<float>(m.hidden)) : 1)),
        dropout_(m.dropout) {}

  Var forward(Var both) const override {
    return head_(dropout(norm_(split_sides(both).target), dropout_));
  }

 private:
  RmsNorm norm_;
  VocabularyHead head_;
  float dropout_;
};

constexpr int embeddings_group = 0;

void share_with_last_unit(Model& model, int group) {
  std::vector<int>& used = model.units.back().groups;
  used.insert(used.begin(), group);
}

// transformers keeps a stack's bias table in its first block. Here it is a group that all share.
void add_stack(Model& model, const T5& m, Side side) {
  const bool encodes = side == Side::source;
  const std::string blocks = encodes ? "encoder.block" : "decoder.block";
  const int bias_group = static_cast<int>(model.groups.size());
  ParameterGroup& group = *model.groups.emplace_back(std::make_unique<ParameterGroup>(
      ParameterGroup{.name = blocks + ".0.layer.0.SelfAttention.relative_attention_bias"}));
  const PositionBias bias(group, group.name, {m.buckets, m.max_distance, encodes}, m.heads,
                          m.deviation(m.hidden));
  for (int layer = 0; layer < (encodes ? m.encoder_layers : m.decoder_layers); ++layer) {
    const std::string name = fmt::format("{}.{}", blocks, layer);
    if (encodes) {
      model.add_unit<EncoderBlock>(name, m, bias);
    } else {
      model.add_unit<DecoderBlock>(name, m, bias, layer);
    }
    share_with_last_unit(model, bias_group);
  }
}

Model assemble(const T5& m) {
  Model model{.architecture = "T5ForConditionalGeneration",
              .base_prefix = "transformer.",
              .limits = {.vocabulary = m.vocabulary,
                         .positions = unlimited_positions,
                         .decoder_start = m.decoder_start},
              .cache = {.layers = m.decoder_layers, .width = m.attended(), .has_source = true},
              .lora_targets = {"q", "v"},
              .tied_names = {{"encoder.embed_tokens.weight", "shared.weight"},
                             {"decoder.embed_tokens.weight", "shared.weight"}},
              .width = m.hidden};
  const Embedding& words = model.add_unit<SourceEmbeddings>("shared", m).words();
  add_stack(model, m, Side::source);
  model.add_unit<TargetEmbeddings>("encoder.final_layer_norm", m, words);
  share_with_last_unit(model, embeddings_group);
  add_stack(model, m, Side::target);
  model.add_unit<TargetHead>("lm_head", m, words.table());
  if (m.tied) {
    share_with_last_unit(model, embeddings_group);
    model.tied_names["lm_head.weight"] = "shared.weight";
  }
  return model;
}

}  // namespace

Model build_t5(const ModelConfig& config) { return assemble({read_t5(config)}); }

}  // namespace lockstep
