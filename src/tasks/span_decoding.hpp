// From the start and end logits of a question's windows to its answer, as utils_qa.py decides it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/tasks/options.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {

struct WindowLogits {
  Encoding tokens;
  std::span<const float> logits;  // [tokens, 2]
};

struct AnswerCandidate {
  std::string text;
  float start_logit = 0;
  float end_logit = 0;
  float probability = 0;
};

struct DecodedAnswer {
  std::string text;
  std::vector<AnswerCandidate> best;  // Best first.
  float null_odds = 0;                // Version 2: the score of no answer, less the best span's.
};

// Takes at least one window.
DecodedAnswer decode_answer(std::string_view context, std::span<const WindowLogits> windows,
                            const QuestionAnsweringOptions& options);

}  // namespace lockstep
