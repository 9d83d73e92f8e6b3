// Tokenizes sources and targets, and warns of all that is lost on the way.
#pragma once

#include "lockstep/tasks/text_pairs.hpp"
#include "lockstep/tasks/token_cache.hpp"
#include "split_source.hpp"

namespace lockstep {

CachedExamples tokenize_pairs(Split split, const SplitSource& source, const Seq2SeqOptions& options,
                              const TokenizingContext& context);

// The row that one of those examples was made from.
TextPair text_pair_of(Example example);

}  // namespace lockstep
