// Which words get a row, and in what order: OpenNMT's rules, for counted text and for its files.
#pragma once

#include "lockstep/tasks/word_vocabulary.hpp"
#include "parallel_text.hpp"

namespace lockstep {

// Counts the words of `training` only for a side that has no vocabulary file.
Vocabularies choose_vocabularies(const CorpusOptions& options,
                                 std::span<const ParallelText> training);

}  // namespace lockstep
