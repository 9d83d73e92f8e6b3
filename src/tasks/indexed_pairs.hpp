// Sentence pairs as word ids in memory, and the Dataset in which several corpora take turns.
#pragma once

#include "lockstep/tasks/word_vocabulary.hpp"
#include "parallel_text.hpp"

namespace lockstep {

// One side's sentences, end to end.
struct IndexedSentences {
  std::vector<int32_t> ids;
  std::vector<int64_t> offsets{0};

  int64_t size() const { return std::ssize(offsets) - 1; }
  std::span<const int32_t> operator[](int64_t index) const {
    return std::span(ids).subspan(offsets.at(index), offsets.at(index + 1) - offsets[index]);
  }
  void add(WordSpan words, const WordVocabulary& vocabulary);
};

struct IndexedPairs {
  std::string name;
  int64_t weight = 1;
  IndexedSentences source;
  IndexedSentences target;
  PairTally tally;
};

// In a turn each corpus gives `weight` pairs, and one that runs out starts again. The Dataset has
// as many turns as show every pair. None of the corpora may be empty.
std::unique_ptr<Dataset> mix_corpora(std::vector<IndexedPairs> corpora,
                                     const Vocabularies& vocabularies);

}  // namespace lockstep
