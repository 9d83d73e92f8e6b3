// A question-answering file's windows, through the token cache.
#pragma once

#include "lockstep/base/range.hpp"
#include "lockstep/tasks/token_cache.hpp"
#include "qa_windows.hpp"
#include "split_source.hpp"

namespace lockstep {

struct QaRequest {
  Split split;
  SplitSource source;
  WindowShape shape;
  bool version_2;
  bool for_scoring;  // The examples keep their texts and offsets, which training has no use for.
};

CachedExamples tokenize_questions(const QaRequest& request, const TokenizingContext& context);

// These read examples that were made for scoring.

struct AskedQuestions {
  std::vector<QaRow> rows;     // Each with its id, context and answers' texts.
  std::vector<Range> windows;  // [rows]
};

AskedQuestions questions_in(const CachedDataset& data);
// With its ids, offsets and sequence ids.
Encoding window_in(const CachedDataset& data, int64_t id);

}  // namespace lockstep
