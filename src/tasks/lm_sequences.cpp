#include "lm_sequences.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {

Example lm_example(std::vector<int32_t> tokens, const std::vector<bool>& learnt) {
  Example example;
  example.labels.assign(tokens.size(), no_label);
  for (size_t next = 1; next < tokens.size(); ++next) {
    if (!learnt.empty() && !learnt[next]) continue;
    example.labels[next - 1] = tokens[next];
    ++example.targets;
  }
  example.tokens = std::move(tokens);
  return example;
}

void check_vocabulary(std::span<const int32_t> tokens, const LmSettings& settings) {
  for (const int32_t id : tokens) {
    if (id < settings.vocabulary) continue;
    throw InputError(
        "the token \"{}\" has id {}, but the model's vocabulary has {}; is this the model's own "
        "tokenizer?",
        settings.tokenizer.token(id), id, counted(settings.vocabulary, "token"));
  }
}

}  // namespace lockstep
