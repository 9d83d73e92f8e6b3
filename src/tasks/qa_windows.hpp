// Questions and contexts as tokens, cut into the overlapping windows that a model sees.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lockstep/data/squad.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {

struct Window {
  Encoding tokens;           // With the question and the special tokens.
  int32_t answer_first = 0;  // Both are CLS unless it holds the answer.
  int32_t answer_last = 0;
  bool holds_answer = false;
};

struct WindowShape {
  int64_t length = 0;
  int64_t overlap = 0;
};

// At least one. `context` is the row's own, encoded.
std::vector<Window> cut_into_windows(const QaRow& row, const Encoding& context, WindowShape shape,
                                     const Tokenizer& tokenizer, const ModelLimits& limits);

// "train.jsonl, line 812 (id q7)".
std::string name_of(const QaRow& row);

}  // namespace lockstep
