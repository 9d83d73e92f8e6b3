// The Vision Transformer: pre-norm blocks over an image's patches, classified by a class token.
#include <fmt/core.h>

#include "families.hpp"
#include "lockstep/models/classes.hpp"
#include "lockstep/nn/classifier.hpp"
#include "lockstep/nn/layers.hpp"
#include "lockstep/nn/patch_embedding.hpp"

namespace lockstep {
namespace {

struct Vit {
  ImageShape image;
  int64_t hidden, layers, heads, inner;
  Activation activation;
  float epsilon, deviation, dropout, attention_dropout;
  bool qkv_bias;
  std::vector<std::string> classes;
};

class VitEmbeddings final : public Unit {
 public:
  VitEmbeddings(ParameterGroup& group, const Vit& v)
      : patches_(group,
                 {v.image.channels, v.image.patch, v.image.patches(), v.hidden, v.deviation}),
        dropout_(v.dropout) {}

  Var forward(Var start) const override { return dropout(patches_(*start.tape), dropout_); }

 private:
  PatchEmbedding patches_;
  float dropout_;
};

Linear vit_projections(ParameterGroup& group, const Vit& v,
                       std::initializer_list<const char*> names) {
  std::vector<Linear::Output> outputs;
  for (const char* name : names) {
    outputs.push_back({group.name + ".attention.attention." + name, v.hidden});
  }
  return {group, outputs, {v.hidden, v.deviation, v.qkv_bias}};
}

// What a block does besides attending.
class VitBlockRest {
 public:
  VitBlockRest(ParameterGroup& group, const Vit& v)
      : norm_before_(group, group.name + ".layernorm_before", v.hidden, v.epsilon),
        attention_out_(group, {group.name + ".attention.output.dense"}, v.hidden, v.hidden,
                       v.deviation),
        norm_after_(group, group.name + ".layernorm_after", v.hidden, v.epsilon),
        up_(group, {group.name + ".intermediate.dense"}, v.hidden, v.inner, v.deviation),
        down_(group, {group.name + ".output.dense"}, v.inner, v.hidden, v.deviation),
        activation_(v.activation),
        dropout_(v.dropout) {}

  Var before(Var x) const { return norm_before_(copy_of(x)); }
  Var after(Var x, Var mixed) const {
    x = attention_out_.added_to(x, mixed, dropout_);
    return down_.added_to(x, up_(norm_after_(copy_of(x)), activation_), dropout_);
  }

 private:
  LayerNorm norm_before_;
  Linear attention_out_;
  LayerNorm norm_after_;
  Linear up_;
  Linear down_;
  Activation activation_;
  float dropout_;
};

class VitBlock final : public Unit {
 public:
  VitBlock(ParameterGroup& group, const Vit& v)
      : qkv_(vit_projections(group, v, {"query", "key", "value"})),
        rest_(group, v),
        attention_{.heads = static_cast<int>(v.heads), .dropout = v.attention_dropout} {}

  Var forward(Var x) const override {  // x: [tokens, hidden]
    return rest_.after(x, attention(qkv_(rest_.before(x)), attention_));
  }

 private:
  Linear qkv_;
  VitBlockRest rest_;
  SelfAttention attention_;
};

// The head reads only the class token, so here the patches give keys and values and nothing more.
class LastVitBlock final : public Unit {
 public:
  LastVitBlock(ParameterGroup& group, const Vit& v)
      : query_(vit_projections(group, v, {"query"})),
        key_value_(vit_projections(group, v, {"key", "value"})),
        rest_(group, v),
        attention_{.heads = static_cast<int>(v.heads), .dropout = v.attention_dropout} {}

  Var forward(Var x) const override {  // From [tokens, hidden] to [sequences, hidden].
    const Var normed = rest_.before(x);
    const Var query = query_(first_rows(normed));
    const Var mixed = cross_attention(query, key_value_(normed), attention_);
    return rest_.after(first_rows(x), mixed);
  }

 private:
  Linear query_;
  Linear key_value_;
  VitBlockRest rest_;
  CrossAttention attention_;
};

class VitHead final : public Unit {
 public:
  VitHead(ParameterGroup& group, const Vit& v)
      : norm_(group, "vit.layernorm", v.hidden, v.epsilon),
        classifier_(group, {group.name}, v.hidden, std::ssize(v.classes), v.deviation) {}

  Var forward(Var x) const override {
    const Var logits = classifier_(norm_(copy_of(x)));
    class_loss(logits);
    return logits;
  }
  int64_t input_rows(const Batch& batch) const override { return batch.sequences(); }

 private:
  LayerNorm norm_;
  Linear classifier_;
};

ImageShape read_image_shape(const ModelConfig& config) {
  constexpr int64_t longest_side = 1 << 13;
  const ImageShape image{.channels = config.size("num_channels", 3),
                         .side = config.size("image_size", 224),
                         .patch = config.size("patch_size", 16)};
  if (image.channels != 1 && image.channels != 3) {
    config.refuse("num_channels", "Lockstep supports 1 (grey) and 3 (RGB)");
  }
  if (image.side < image.patch || image.side > longest_side) {
    config.refuse("image_size", fmt::format("it must be from the patch's size, {}, to {}",
                                            image.patch, longest_side));
  }
  return image;
}

Vit read_vit(const ModelConfig& config) {
  Vit v{.image = read_image_shape(config),
        .hidden = config.size("hidden_size", 768),
        .layers = config.size("num_hidden_layers", 12),
        .heads = config.size("num_attention_heads", 12),
        .inner = config.size("intermediate_size", 3072),
        .activation = read_activation(config, "hidden_act"),
        .epsilon = config.number("layer_norm_eps", 1e-12F),
        .deviation = config.number("initializer_range", 0.02F),
        .dropout = config.probability("hidden_dropout_prob", 0),
        .attention_dropout = config.probability("attention_probs_dropout_prob", 0),
        .qkv_bias = config.flag("qkv_bias", true),
        .classes = read_classes(config)};
  if (v.heads * config.size("head_dim", v.hidden / v.heads, 0) != v.hidden) {
    config.refuse(config.has("head_dim") ? "head_dim" : "num_attention_heads",
                  fmt::format("the heads must make up the width, {}", v.hidden));
  }
  const std::string one_label = "single_label_classification";
  if (config.text("problem_type", one_label) != one_label) {
    config.refuse("problem_type", "Lockstep supports " + one_label);
  }
  if (v.classes.size() < 2) {
    config.refuse(config.has("num_labels") ? "num_labels" : "id2label",
                  "a classifier needs at least 2 classes");
  }
  return v;
}

}  // namespace

Model build_vit(const ModelConfig& config) {
  const Vit v = read_vit(config);
  Model model{
      .architecture = "ViTForImageClassification",
      .base_prefix = "vit.",
      .limits = {.positions = 1 + v.image.patches(), .image = v.image, .classes = v.classes},
      .lora_targets = {"query", "value"},
      .width = v.hidden,
      .label_owner = LabelOwner::sequence,
      .head_modules = {"classifier"}};
  const auto block_name = [](int64_t layer) { return fmt::format("vit.encoder.layer.{}", layer); };
  model.add_unit<VitEmbeddings>("vit.embeddings", v);
  for (int64_t layer = 0; layer + 1 < v.layers; ++layer) {
    model.add_unit<VitBlock>(block_name(layer), v);
  }
  model.add_unit<LastVitBlock>(block_name(v.layers - 1), v);
  model.add_unit<VitHead>("classifier", v);
  return model;
}

}  // namespace lockstep
