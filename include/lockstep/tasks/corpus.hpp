// A translator's data. The vocabularies come first, since the model's size follows from them.
#pragma once

#include "lockstep/tasks/corpus_options.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"

namespace lockstep {

// A batch has the source's words as `tokens`, <s> and the target's words as `target_tokens`, and
// those words and </s> as `labels`. There are no metrics but those of the loss.
struct Corpus {
  Vocabularies vocabularies;
  std::unique_ptr<Dataset> train;
  std::unique_ptr<Dataset> validation;  // Null if the options lead to none.
};

// Local. Reads every file once; no later step opens one. `known` are the vocabularies of a model
// that is trained further, and take the place of those that the options would give.
Corpus load_corpus(const CorpusOptions& options, const std::optional<Vocabularies>& known,
                   Log& log);

}  // namespace lockstep
