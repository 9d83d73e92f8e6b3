// Fused ops with their parameters. Each records its own backward, and accepts zero rows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lockstep/nn/parameters.hpp"
#include "lockstep/nn/tape.hpp"

namespace lockstep {

// activation(x W^T + b). Several names make one product whose outputs lie side by side.
class Linear {
 public:
  Linear(ParameterGroup& group, const std::vector<std::string>& names, int64_t inputs,
         int64_t outputs_each, float deviation);

  Var operator()(Var x, Activation activation = Activation::none) const;

 private:
  Parameter weight_;
  Parameter bias_;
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

// `ids` has one row of the table for each token, in host memory.
class Embedding {
 public:
  // The initializer's zero row is the padding row, which is not trained.
  Embedding(ParameterGroup& group, const std::string& name, int64_t entries, int64_t width,
            const Initializer& initializer);

  Var operator()(Tape& tape, std::span<const int32_t> ids) const;
  // Adds the rows to a sum of embeddings, in place.
  void add_to(Var sum, std::span<const int32_t> ids) const { look_up(sum, ids, true); }

 private:
  void look_up(Var out, std::span<const int32_t> ids, bool add) const;

  Parameter table_;
  int32_t padding_id_;
};

Var dropout(Var x, float probability);

struct SelfAttention {
  int heads = 1;
  float dropout = 0;
};

// qkv: [tokens, 3 * heads * head size]. Each sequence of the batch attends to itself.
Var attention(Var qkv, SelfAttention settings);

// logits: [tokens, 2]. Writes each sequence's loss to the pass, if the batch has labels.
void span_loss(Var logits);

}  // namespace lockstep
