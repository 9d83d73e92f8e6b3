// Word vectors as GloVe and word2vec (text or binary) and fastText's .vec write them.
#pragma once

#include "lockstep/data/mapped_file.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"

namespace lockstep {

struct VocabularyVectors {
  std::string_view format;  // "GloVe", "word2vec" or "binary word2vec"
  int64_t width = 0;        // In the file.
  int64_t in_file = 0;
  std::vector<float> values;  // [words, min(width, widest)]; zero for a word that the file lacks
  std::vector<bool> found;    // [words]
};

// Keeps only the vocabulary's words, so the file may be larger than memory. Of two vectors for one
// word the later counts.
VocabularyVectors read_vector_file(const MappedFile& file, const WordVocabulary& vocabulary,
                                   int64_t widest);

}  // namespace lockstep
