// Rows with a prompt and an answer: one sequence a row, with loss on the answers only.
#pragma once

#include <set>

#include "lm_sequences.hpp"
#include "lockstep/tasks/chat.hpp"
#include "row_tally.hpp"

namespace lockstep {

class AnswerSequences {
 public:
  // `template_file` is empty for the tokenizer's own template. `origin` names the rows in messages.
  AnswerSequences(Preparation& rows, const LmSettings& settings, const std::string& template_file,
                  std::string origin);

  void add(const Record& row);
  SplitSummary finish();

 private:
  TokenizedRow tokenize(const Record& row, bool is_first) const;
  void review(const Record& row, TokenizedRow& tokenized);
  void note_what_is_unused() const;
  void warn_of_rows(const std::string& limit) const;

  Preparation& rows_;
  LmSettings settings_;
  ChatFormat format_;
  bool has_own_template_;
  std::string origin_;
  int64_t added_ = 0;
  int64_t tokens_ = 0;
  int64_t targets_ = 0;
  RowTally cut_;
  RowTally without_target_;
  RowTally merged_;
  RowTally empty_;
  std::set<std::string> unread_fields_;
  bool are_all_plain_ = true;
  std::optional<int32_t> ending_;  // Of the first row's last answer.
};

}  // namespace lockstep
