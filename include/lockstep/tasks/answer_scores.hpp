// Exact match and F1 of predicted answers, as SQuAD 1.1 and 2.0 define them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/base/metrics.hpp"

namespace lockstep {

// Lower case, without ASCII punctuation or the words a, an and the, and with single spaces.
std::string normalize_answer(std::string_view text);

struct AnsweredQuestion {
  std::string prediction;
  std::vector<std::string> golds;  // Empty if the question has no answer.
};

// exact_match and f1, in percent. A question without an answer scores 0.
Metrics squad_v1_scores(std::span<const AnsweredQuestion> questions);

// exact, f1 and total; the same with HasAns_ and NoAns_ where there are such questions; best_*.
Metrics squad_v2_scores(std::span<const AnsweredQuestion> questions);

}  // namespace lockstep
