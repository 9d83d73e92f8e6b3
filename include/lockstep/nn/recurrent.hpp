// The two halves of an LSTM translator, with PyTorch's arithmetic and OpenNMT's names. Each
// recurrence is one op, which sorts the batch's sequences by length and steps through time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lockstep/nn/global_attention.hpp"
#include "lockstep/nn/key_value_cache.hpp"
#include "lockstep/nn/layers.hpp"

namespace lockstep {

struct RecurrentSettings {
  int64_t inputs = 0;  // The size of a word's vector.
  int64_t hidden = 0;
  int64_t layers = 1;
  float word_dropout = 0;
  float dropout = 0;  // Between layers, and on a decoder's output.

  // One sequence's state: each layer's hidden values, and then each layer's cells.
  int64_t state() const { return 2 * layers * hidden; }
};

// A vector for each token of one side.
struct WordVectors {
  Var values;
  bool trained = true;  // If not, their gradient is not computed.
};

// One layer in one direction. Its tensors are named `prefix` + "weight_ih" + `suffix`, and so on.
struct LstmWeights {
  LstmWeights(ParameterGroup& group, const std::string& prefix, const std::string& suffix,
              int64_t inputs, int64_t width);

  Parameter input;   // [4 * width, inputs]
  Parameter hidden;  // [4 * width, width]
  Parameter input_bias;
  Parameter hidden_bias;
};

// output = W [context ; h], where the context is the source's states, weighed by their scores.
struct AttentionWeights {
  AttentionWeights(ParameterGroup& group, const std::string& name, AttentionScore score,
                   int64_t width);

  Parameter output;                // [width, 2 * width]
  std::optional<Parameter> query;  // Unless the score is a plain dot product.
  // Only an MLP has the rest.
  std::optional<Parameter> query_bias;
  std::optional<Parameter> key;
  std::optional<Parameter> scorer;
  std::optional<Parameter> output_bias;
};

class LstmEncoder {
 public:
  // Each direction has an equal share of the hidden size. A bridge passes the last states through
  // a linear layer and a ReLU.
  LstmEncoder(ParameterGroup& group, const std::string& name, const RecurrentSettings& settings,
              int directions, bool bridge);

  // Gives rows of the hidden size: the top layer's state at each token, and below those each
  // sequence's last state. That of an empty source is zero, before the bridge.
  Var operator()(WordVectors words) const;
  static int64_t output_rows(const Batch& batch, const RecurrentSettings& settings) {
    return std::ssize(batch.tokens) + (batch.sequences() * 2 * settings.layers);
  }

 private:
  RecurrentSettings settings_;
  int directions_;
  std::vector<LstmWeights> weights_;  // [layers, directions]
  std::vector<Linear> bridge_;        // For the hidden values and for the cells, or empty.
};

class LstmDecoder {
 public:
  // With `input_feed`, each step also reads the output of the step before.
  LstmDecoder(ParameterGroup& group, const std::string& name, const RecurrentSettings& settings,
              AttentionScore score, bool input_feed);

  // `encoded` is an LstmEncoder's output, and this must be its only use. Gives [target tokens,
  // hidden]. The pass's cache, if it has one, keeps sources and states for the passes that follow.
  Var operator()(Var encoded, WordVectors words) const;
  static CacheShape cache_shape(const RecurrentSettings& settings);

 private:
  class Run;

  RecurrentSettings settings_;
  bool input_feed_;
  std::vector<LstmWeights> layers_;
  AttentionWeights attention_;
};

}  // namespace lockstep
