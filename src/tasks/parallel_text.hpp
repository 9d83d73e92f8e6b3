// Two text files whose lines are translations of each other.
#pragma once

#include <functional>
#include <span>

#include "lockstep/tasks/corpus_options.hpp"
#include "lockstep/tasks/task.hpp"

namespace lockstep {

using WordSpan = std::span<const std::string_view>;
using PairVisitor = std::function<void(WordSpan source, WordSpan target)>;

struct PairTally {
  int64_t cut = 0;
  int64_t too_long = 0;
  int64_t empty = 0;
  std::string first_empty;  // "train.de, line 7"
};

class ParallelText {
 public:
  // Refuses files of unequal length, and words with features.
  ParallelText(const CorpusFiles& files, bool lower);

  // Visits the pairs that are kept. Their words are valid for as long as this is.
  PairTally visit(const CorpusOptions& options, Split split, const PairVisitor& visitor) const;

 private:
  CorpusFiles files_;
  std::string source_;
  std::string target_;
};

}  // namespace lockstep
