// How the next token is chosen and when a sequence ends, under transformers' names and defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

// When a beam search stops, once it has as many finished sequences as beams.
enum class EarlyStopping : uint8_t {
  unlikely,  // When the best running beam would not be among them if it ended now: false.
  at_once,   // true
  never,     // When it would not be at any length.
};

// OpenNMT's beam search. A finished sequence uses up one of its step's beams, the search ends once
// the leading beam has finished, and the length in the penalty counts the start token.
struct OpenNmtSearch {
  bool wu_penalty = false;  // The length is taken as (5 + length) / 6.
  int64_t n_best = 1;
};

struct SearchOptions {
  std::vector<int32_t> eos_token_ids;
  // A length counts the prompt. Where both of a pair are set, the new tokens decide.
  std::optional<int64_t> max_new_tokens;
  int64_t max_length = 20;
  std::optional<int64_t> min_new_tokens;
  int64_t min_length = 0;

  double repetition_penalty = 1;
  int64_t no_repeat_ngram_size = 0;

  int64_t num_beams = 1;
  double length_penalty = 1;
  EarlyStopping early_stopping = EarlyStopping::unlikely;

  bool do_sample = false;
  double temperature = 1;
  int64_t top_k = 50;  // 0 keeps all
  double top_p = 1;
  double min_p = 0;
  int64_t seed = 42;

  std::vector<int32_t> banned_tokens;
  std::optional<OpenNmtSearch> opennmt;  // In place of `early_stopping`.

  int64_t longest(int64_t prompt_length) const {
    return max_new_tokens ? prompt_length + *max_new_tokens : max_length;
  }
  int64_t shortest(int64_t prompt_length) const {
    return min_new_tokens ? prompt_length + *min_new_tokens : min_length;
  }
};

// One line with every option that has an effect.
std::string describe(const SearchOptions& options);

}  // namespace lockstep
