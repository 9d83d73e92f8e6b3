// Questions and contexts as tokens, cut into the overlapping windows that a model sees.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lockstep/base/range.hpp"
#include "lockstep/data/squad.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {

struct Window {
  int32_t row = 0;
  int32_t context_begin = 0;  // Tokens of the row's context.
  int32_t context_end = 0;
  int32_t length = 0;        // With the question and the special tokens.
  int32_t answer_first = 0;  // Tokens of the window. Both are CLS unless it holds the answer.
  int32_t answer_last = 0;
  bool holds_answer = false;
};

struct WindowShape {
  int64_t length = 0;
  int64_t overlap = 0;
};

// Keeps each question and each distinct context once, and puts a window together when asked.
class QaWindows {
 public:
  QaWindows(std::vector<QaRow> rows, Tokenizer tokenizer, WindowShape shape,
            const ModelLimits& limits);

  const std::vector<QaRow>& rows() const { return rows_; }
  // In the order of their rows.
  const std::vector<Window>& windows() const { return windows_; }
  Range windows_of(int64_t row) const;
  Encoding encoding(const Window& window) const;

  // Drops all later windows, and the rows that are left with none.
  void keep_first(int64_t count);

 private:
  void tokenize();
  std::vector<Window> cut(int32_t row, WindowShape shape, const ModelLimits& limits) const;

  std::vector<QaRow> rows_;
  Tokenizer tokenizer_;
  std::vector<Encoding> questions_;  // [rows]
  std::vector<int32_t> context_of_;  // [rows]
  std::vector<Encoding> contexts_;
  std::vector<Window> windows_;
};

// "train.jsonl, line 812 (id q7)".
std::string name_of(const QaRow& row);

}  // namespace lockstep
