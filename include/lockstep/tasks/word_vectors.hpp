// The starting values of a translator's embedding tables, from pretrained word vectors.
#pragma once

#include <memory>

#include "lockstep/base/log.hpp"
#include "lockstep/base/random.hpp"
#include "lockstep/data/weight_source.hpp"
#include "lockstep/nn/parameters.hpp"
#include "lockstep/tasks/corpus_options.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"

namespace lockstep {

struct EmbeddingTables {
  Slot source;  // [words, width]
  Slot target;  // The same slot, if the sides share a table.
  bool source_is_frozen = false;
  bool target_is_frozen = false;
};

// Local. A tensor, under the slot's name, for each side that has vectors; null if neither has.
// As in OpenNMT, a word without a vector is zero, a wider vector is cut, and a narrower one fills
// the first columns, beside what `initialize` gives for `key`. The log is told of all three.
std::unique_ptr<WeightSource> starting_tables(const CorpusOptions& options,
                                              const Vocabularies& vocabularies,
                                              const EmbeddingTables& tables, RandomKey key,
                                              Log& log);

}  // namespace lockstep
