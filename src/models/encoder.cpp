// The encoder family: BERT, and RoBERTa, XLM-RoBERTa and DistilBERT as variations of it.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "families.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/classes.hpp"
#include "lockstep/nn/classifier.hpp"
#include "lockstep/nn/layers.hpp"
#include "tuning_names.hpp"

namespace lockstep {
namespace {

// The names of a block's weights, after "<prefix><blocks>.<index>.".
struct BlockNames {
  std::string blocks, query, key, value, attention_out, attention_norm, up, down, output_norm;
};

struct Encoder {
  std::string family;  // "Roberta", as transformers' classes begin.
  std::string prefix;
  BlockNames names;
  int64_t vocabulary, positions, token_types, hidden, layers, heads, inner;
  int32_t padding_id;
  Activation activation;
  float epsilon, deviation;
  float dropout, attention_dropout, attention_out_dropout, span_dropout;
  // RoBERTa counts positions from padding_id + 1, and its tokenizer gives no token types.
  bool like_roberta;
  bool sinusoidal;  // Only how new positions start: they are stored and trained like any others.
};

class Embeddings final : public Unit {
 public:
  Embeddings(ParameterGroup& group, const Encoder& e)
      : words_(group, group.name + ".word_embeddings", e.vocabulary, e.hidden,
               {.deviation = e.deviation, .zero_row = e.padding_id}),
        positions_(group, group.name + ".position_embeddings", e.positions, e.hidden,
                   {.deviation = e.deviation,
                    .zero_row = e.like_roberta ? e.padding_id : -1,
                    .sinusoidal = e.sinusoidal}),
        norm_(group, group.name + ".LayerNorm", e.hidden, e.epsilon),
        padding_id_(e.padding_id),
        dropout_(e.dropout),
        like_roberta_(e.like_roberta) {
    if (e.token_types == 0) return;
    types_.emplace(group, group.name + ".token_type_embeddings", e.token_types, e.hidden,
                   Initializer{.deviation = e.deviation});
  }

  Var forward(Var start) const override {
    Pass& pass = start.tape->pass();
    const Var x = words_(*start.tape, pass.batch().tokens);
    if (types_) types_->add_to(x, type_ids(pass));
    positions_.add_to(x, position_ids(pass));
    return dropout(norm_(x), dropout_);
  }

 private:
  std::span<const int32_t> type_ids(Pass& pass) const {
    if (!like_roberta_) return pass.batch().token_types;
    std::ranges::fill(pass.id_scratch(), 0);
    return pass.id_scratch();
  }

  std::span<const int32_t> position_ids(Pass& pass) const {
    const Batch& batch = pass.batch();
    const std::span<int32_t> ids = pass.id_scratch();
    for (int64_t sequence = 0; sequence < batch.sequences(); ++sequence) {
      int32_t next = like_roberta_ ? padding_id_ + 1 : 0;
      for (int32_t i = batch.offsets[sequence]; i < batch.offsets[sequence + 1]; ++i) {
        ids[i] = like_roberta_ && batch.tokens[i] == padding_id_ ? padding_id_ : next++;
      }
    }
    return ids;
  }

  Embedding words_;
  Embedding positions_;
  LayerNorm norm_;
  std::optional<Embedding> types_;
  int32_t padding_id_;
  float dropout_;
  bool like_roberta_;
};

class EncoderBlock final : public Unit {
 public:
  EncoderBlock(ParameterGroup& group, const Encoder& e)
      : qkv_(group,
             {group.name + e.names.query, group.name + e.names.key, group.name + e.names.value},
             e.hidden, e.hidden, e.deviation),
        attention_out_(group, {group.name + e.names.attention_out}, e.hidden, e.hidden,
                       e.deviation),
        attention_norm_(group, group.name + e.names.attention_norm, e.hidden, e.epsilon),
        up_(group, {group.name + e.names.up}, e.hidden, e.inner, e.deviation),
        down_(group, {group.name + e.names.down}, e.inner, e.hidden, e.deviation),
        output_norm_(group, group.name + e.names.output_norm, e.hidden, e.epsilon),
        attention_{.heads = static_cast<int>(e.heads), .dropout = e.attention_dropout},
        activation_(e.activation),
        attention_out_dropout_(e.attention_out_dropout),
        dropout_(e.dropout) {}

  Var forward(Var x) const override {  // x: [tokens, hidden]
    const Var mixed = attention(qkv_(x), attention_);
    x = attention_norm_(x, attention_out_(mixed), attention_out_dropout_);
    return output_norm_(x, down_(up_(x, activation_)), dropout_);
  }

 private:
  Linear qkv_;
  Linear attention_out_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm output_norm_;
  SelfAttention attention_;
  Activation activation_;
  float attention_out_dropout_;
  float dropout_;
};

class SpanHead final : public Unit {
 public:
  SpanHead(ParameterGroup& group, const Encoder& e)
      : outputs_(group, {group.name}, e.hidden, 2, e.deviation), dropout_(e.span_dropout) {}

  Var forward(Var x) const override {
    const Var logits = outputs_(dropout(x, dropout_));
    span_loss(logits);
    return logits;
  }

 private:
  Linear outputs_;
  float dropout_;
};

// Each family puts two layers on the first token, under names of its own.
struct Pooling {
  std::string pool;
  std::string output;
  Activation activation;
  float first_dropout;
  float dropout;
};

class SequenceHead final : public Unit {
 public:
  SequenceHead(ParameterGroup& group, const Encoder& e, const Pooling& pooling, int64_t outputs)
      : pool_(group, {pooling.pool}, e.hidden, e.hidden, e.deviation),
        output_(group, {pooling.output}, e.hidden, outputs, e.deviation),
        activation_(pooling.activation),
        first_dropout_(pooling.first_dropout),
        dropout_(pooling.dropout),
        loss_(outputs == 1 ? regression_loss : class_loss) {}

  Var forward(Var x) const override {  // From [tokens, hidden] to [sequences, outputs].
    const Var pooled = pool_(dropout(first_rows(x), first_dropout_), activation_);
    const Var logits = output_(dropout(pooled, dropout_));
    loss_(logits);
    return logits;
  }

 private:
  Linear pool_;
  Linear output_;
  Activation activation_;
  float first_dropout_;
  float dropout_;
  void (*loss_)(Var);
};

Model without_head(const Encoder& e) {
  Model model{.base_prefix = e.prefix,
              .limits = {.vocabulary = e.vocabulary,
                         .positions = e.positions - (e.like_roberta ? e.padding_id + 1 : 0),
                         .token_types = e.like_roberta ? 0 : e.token_types},
              .lora_targets = {last_component(e.names.query), last_component(e.names.value)}};
  model.width = e.hidden;
  model.add_unit<Embeddings>(e.prefix + "embeddings", e);
  for (int64_t layer = 0; layer < e.layers; ++layer) {
    model.add_unit<EncoderBlock>(fmt::format("{}{}.{}", e.prefix, e.names.blocks, layer), e);
  }
  return model;
}

int64_t read_heads(const ModelConfig& config, const std::string& key, int64_t hidden) {
  const int64_t heads = config.size(key, 12);
  if (hidden % heads != 0) config.refuse(key, fmt::format("it must divide the width, {}", hidden));
  return heads;
}

Encoder read_bert(const ModelConfig& config, const std::string& family) {
  const bool like_roberta = family != "Bert";
  if (config.text("position_embedding_type", "absolute") != "absolute") {
    config.refuse("position_embedding_type", "Lockstep supports absolute");
  }
  for (const char* key : {"is_decoder", "add_cross_attention"}) {
    if (config.flag(key, false)) config.refuse(key, "Lockstep runs this family as an encoder only");
  }
  Encoder e{.family = family,
            .prefix = like_roberta ? "roberta." : "bert.",
            .names = BlockNames{"encoder.layer", ".attention.self.query", ".attention.self.key",
                                ".attention.self.value", ".attention.output.dense",
                                ".attention.output.LayerNorm", ".intermediate.dense",
                                ".output.dense", ".output.LayerNorm"},
            .vocabulary = config.size("vocab_size", 30522),
            .positions = config.size("max_position_embeddings", 512),
            .token_types = config.size("type_vocab_size", 2),
            .hidden = config.size("hidden_size", 768),
            .layers = config.size("num_hidden_layers", 12),
            .inner = config.size("intermediate_size", 3072),
            .activation = read_activation(config, "hidden_act"),
            .epsilon = config.number("layer_norm_eps", 1e-12F),
            .deviation = config.number("initializer_range", 0.02F),
            .dropout = config.probability("hidden_dropout_prob", 0.1F),
            .attention_dropout = config.probability("attention_probs_dropout_prob", 0.1F),
            .like_roberta = like_roberta};
  e.heads = read_heads(config, "num_attention_heads", e.hidden);
  e.padding_id = like_roberta ? read_token_id(config, "pad_token_id", 1,
                                              std::min(e.vocabulary, e.positions - 1))
                              : read_token_id(config, "pad_token_id", 0, e.vocabulary);
  e.attention_out_dropout = e.dropout;
  return e;
}

Encoder read_distilbert(const ModelConfig& config) {
  Encoder e{.family = "DistilBert",
            .prefix = "distilbert.",
            .names = BlockNames{"transformer.layer", ".attention.q_lin", ".attention.k_lin",
                                ".attention.v_lin", ".attention.out_lin", ".sa_layer_norm",
                                ".ffn.lin1", ".ffn.lin2", ".output_layer_norm"},
            .vocabulary = config.size("vocab_size", 30522),
            .positions = config.size("max_position_embeddings", 512),
            .hidden = config.size("dim", 768),
            .layers = config.size("n_layers", 6),
            .inner = config.size("hidden_dim", 3072),
            .activation = read_activation(config, "activation"),
            .epsilon = 1e-12F,
            .deviation = config.number("initializer_range", 0.02F),
            .dropout = config.probability("dropout", 0.1F),
            .attention_dropout = config.probability("attention_dropout", 0.1F),
            .span_dropout = config.probability("qa_dropout", 0.1F),
            .sinusoidal = config.flag("sinusoidal_pos_embds", false)};
  e.heads = read_heads(config, "n_heads", e.hidden);
  e.padding_id = read_token_id(config, "pad_token_id", 0, e.vocabulary);
  return e;
}

Encoder read_encoder(const ModelConfig& config) {
  const std::string type = config.text("model_type", "");
  if (type == "distilbert") return read_distilbert(config);
  if (type == "bert") return read_bert(config, "Bert");
  return read_bert(config, type == "roberta" ? "Roberta" : "XLMRoberta");
}

Pooling read_pooling(const ModelConfig& config, const Encoder& e) {
  if (e.family == "DistilBert") {
    return {"pre_classifier", "classifier", Activation::relu, 0,
            config.probability("seq_classif_dropout", 0.2F)};
  }
  const float share = config.probability("classifier_dropout", e.dropout);
  if (!e.like_roberta) return {"bert.pooler.dense", "classifier", Activation::tanh, 0, share};
  return {"classifier.dense", "classifier.out_proj", Activation::tanh, share, share};
}

}  // namespace

Model build_span_encoder(const ModelConfig& config) {
  const Encoder e = read_encoder(config);
  Model model = without_head(e);
  model.architecture = e.family + "ForQuestionAnswering";
  model.head_modules = {"qa_outputs"};
  model.add_unit<SpanHead>("qa_outputs", e);
  return model;
}

Model build_classifying_encoder(const ModelConfig& config) {
  const Encoder e = read_encoder(config);
  Model model = without_head(e);
  model.architecture = e.family + "ForSequenceClassification";
  model.label_owner = LabelOwner::sequence;
  model.limits.classes = read_classes(config);
  const int64_t outputs = std::ssize(model.limits.classes);
  if (outputs == 0) config.refuse("num_labels", "a classifier needs at least 1");
  const std::string problem = problem_type_of(outputs);
  if (config.text("problem_type", problem) != problem) {
    config.refuse("problem_type",
                  fmt::format("with {}, Lockstep supports {}", counted(outputs, "label"), problem));
  }
  const Pooling pooling = read_pooling(config, e);
  model.head_modules = {"classifier"};
  if (pooling.pool == "pre_classifier") model.head_modules.push_back(pooling.pool);
  model.add_unit<SequenceHead>("classifier", e, pooling, outputs);
  return model;
}

}  // namespace lockstep
