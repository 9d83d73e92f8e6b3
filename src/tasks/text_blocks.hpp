// Running text, tokenized, joined and cut into blocks as run_clm.py does it.
#pragma once

#include "lm_sequences.hpp"

namespace lockstep {

class TextBlocks {
 public:
  // `origin` names the texts in an error.
  TextBlocks(Preparation& rows, const LmSettings& settings, std::string origin)
      : rows_(rows), settings_(settings), origin_(std::move(origin)) {}

  void add(std::string_view text);
  // `unit` is what one text is: "line" or "row".
  SplitSummary finish(std::string_view unit);

 private:
  void join(TokenizedRow& text);
  void end_group();

  Preparation& rows_;
  LmSettings settings_;
  std::string origin_;
  int64_t texts_ = 0;
  int64_t joined_texts_ = 0;
  std::vector<int32_t> rest_;  // The group's tokens that are in no block yet.
  int64_t group_tokens_ = 0;
  int64_t longest_group_ = 0;
  int64_t blocks_ = 0;
  int64_t dropped_ = 0;
};

}  // namespace lockstep
