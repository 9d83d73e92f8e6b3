// Extractive question answering: the model points at the answer's first and last token.
#pragma once

#include "lockstep/tasks/task.hpp"

namespace lockstep {

std::unique_ptr<Dataset> load_question_answering(Split split, const TaskOptions& options,
                                                 const Tokenizer& tokenizer,
                                                 const ModelLimits& limits, Log& log);

}  // namespace lockstep
