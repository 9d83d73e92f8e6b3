// The examples of a language model: sequences of tokens, of which some are learnt.
#pragma once

#include <span>
#include <vector>

#include "lockstep/tasks/token_cache.hpp"

namespace lockstep {

// `learnt` has a value for each token, or none if all are. It goes by position, so that no token's
// id can hide it. Nothing predicts the first token.
Example lm_example(std::vector<int32_t> tokens, const std::vector<bool>& learnt = {});

// What a way of making sequences must keep to.
struct LmSettings {
  const Tokenizer& tokenizer;
  int64_t vocabulary;
  int64_t block_size;
  int64_t max_samples;
};

// Refuses a token that the model has no embedding for.
void check_vocabulary(std::span<const int32_t> tokens, const LmSettings& settings);

}  // namespace lockstep
