// Fused ops with their parameters. Each records its own backward, and accepts zero rows.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lockstep/nn/parameters.hpp"
#include "lockstep/nn/tape.hpp"

namespace lockstep {

class AdapterPass;
class PositionBias;

// activation(x W^T + b). Several names make one product whose outputs lie side by side.
class Linear {
 public:
  struct Output {
    std::string name;
    int64_t size;
    float deviation = 0;  // If set, in place of the settings'.
  };
  struct Settings {
    int64_t inputs;
    float deviation;
    bool bias;
  };

  Linear(ParameterGroup& group, const std::vector<Output>& outputs, const Settings& settings);
  // With a bias.
  Linear(ParameterGroup& group, const std::vector<std::string>& names, int64_t inputs,
         int64_t outputs_each, float deviation);

  // An activation needs a bias.
  Var operator()(LazyVar x, Activation activation = Activation::none) const {
    return apply({}, x, activation, 0);
  }
  // residual + dropout(x W^T + b), in new memory. It must be the residual's last use.
  Var added_to(Var residual, LazyVar x, float dropout = 0) const {
    return apply(residual, x, Activation::none, dropout);
  }

 private:
  Var apply(Var residual, LazyVar x, Activation activation, float dropout) const;
  void backward(Tape& tape, LazyVar x, const Tensor& dy, const AdapterPass& adapters) const;

  Parameter weight_;
  std::optional<Parameter> bias_;
};

// Both forms overwrite x, so nothing else may read it, in the forward or the backward.
class LayerNorm {
 public:
  LayerNorm(ParameterGroup& group, const std::string& name, int64_t width, float epsilon);

  Var operator()(Var x) const { return (*this)(Var{}, x, 0); }
  // norm(residual + dropout(x))
  Var operator()(Var residual, Var x, float dropout) const;

 private:
  Parameter gain_;
  Parameter shift_;
  float epsilon_;
};

// x / rms(x) * gain. Nothing may overwrite x afterwards.
class RmsNorm {
 public:
  RmsNorm(ParameterGroup& group, const std::string& name, int64_t width, float epsilon,
          float first_gain = 1);

  LazyVar operator()(Var x) const;

 private:
  Parameter gain_;
  float epsilon_;
};

// `ids` has one row of the table for each token, in host memory.
class Embedding {
 public:
  // The initializer's zero row is the padding row, which is not trained.
  Embedding(ParameterGroup& group, const std::string& name, int64_t entries, int64_t width,
            const Initializer& initializer);

  Var operator()(Tape& tape, std::span<const int32_t> ids, Side side = Side::source) const;
  // Adds the rows to a sum of embeddings, in place.
  void add_to(Var sum, std::span<const int32_t> ids) const { look_up(sum, ids, true); }
  const Parameter& table() const { return table_; }

 private:
  void look_up(Var out, std::span<const int32_t> ids, bool add) const;

  Parameter table_;
  int32_t padding_id_;
};

Var dropout(Var x, float probability);
Var dropout(LazyVar x, float probability);

// dropout(activation(x))
LazyVar activated(Var x, Activation activation, float dropout);

// x: [tokens, 2 * width]. The activation of the first half, times the second half, and dropout.
LazyVar gate(Var x, Activation activation, float dropout = 0);

// Between the units of an encoder-decoder model, one tensor holds the source's rows and then the
// target's. Splitting must be its only use, and joining the last use of its parts.
struct Sides {
  Var source;
  Var target;
};
Sides split_sides(Var both);
Var join_sides(Var source, Var target);

struct Rotary {
  std::vector<float> frequencies;  // [head size / 2], in radians a position
  float amplitude = 1;             // Multiplies the queries and the keys.
};

struct SelfAttention {
  int heads = 1;
  float dropout = 0;
  int key_heads = 0;  // 0 for as many as `heads`
  bool causal = false;
  const Rotary* rotary = nullptr;  // If set, it turns the queries and keys in place.
  int layer = 0;                   // Its place in a key-value cache.
  bool scaled = true;              // Whether the scores are divided by the root of the head size.
  const PositionBias* bias = nullptr;
};

// qkv: [tokens, (heads + 2 * key heads) * head size]. Each sequence of the batch attends to itself,
// and to what the pass's cache holds of it.
Var attention(Var qkv, SelfAttention settings);

struct CrossAttention {
  int heads = 1;
  float dropout = 0;
  int layer = 0;  // Its place in a key-value cache.
  bool scaled = true;
};

// query: [target tokens, width]; key_value: [source tokens, 2 * width]. Each target attends to its
// source, which the pass's cache keeps for the passes that follow.
Var cross_attention(Var query, Var key_value, CrossAttention settings);

// logits: [tokens, 2]. Writes each sequence's loss to the pass, if the batch has labels.
void span_loss(Var logits);

// The logits scale * x table^T + bias and their cross-entropy, for labelled tokens only and a chunk
// at a time. The memory that it takes does not depend on the labels.
class VocabularyHead {
 public:
  explicit VocabularyHead(Parameter table, int64_t most_logits = 1 << 24);
  VocabularyHead scaled_by(float scale) &&;
  VocabularyHead with_bias(Parameter bias) &&;

  // Gives [tokens, 0], and writes each sequence's loss to the pass if the batch has labels. When
  // the pass is recording, that happens in the backward. With a cache, see PassSettings::cache.
  Var operator()(LazyVar x) const;

 private:
  Var last_logits(LazyVar x) const;
  // `dx` is null if only the loss is wanted.
  void loss(LazyVar x, const Tensor& dx) const;

  Parameter table_;  // [vocabulary, hidden]
  std::optional<Parameter> bias_;
  int64_t most_logits_;
  float scale_ = 1;
};

}  // namespace lockstep
