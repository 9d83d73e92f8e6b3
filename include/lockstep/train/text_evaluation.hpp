// Evaluation by generated text: the search, its memory, and the scores of what it finds.
#pragma once

#include "lockstep/parallel/model_decoder.hpp"
#include "lockstep/train/inputs.hpp"

namespace lockstep {

// The flags over the generation config that is among the model's `files`.
SearchOptions search_of_flags(const TextEvaluationOptions& text, std::vector<NamedFile> files,
                              std::vector<std::string>& notes);
// The same, with the seed and the tokenizer's end. Nothing if evaluation does not generate.
std::optional<SearchOptions> evaluation_search(const TrainOptions& options,
                                               const ModelInputs& inputs, Log& log);

// The largest decoder that any rank needs for the split. It reads only the examples' lengths.
DecoderSize evaluation_decoder_size(const SearchOptions& search, const Dataset& data,
                                    int64_t eval_batch);

// Collective. Says how texts will be generated. Before training it also tries --metric_command on
// the references, so that a broken scorer shows before step 1.
void prepare_text_evaluation(const RunContext& context, const TrainOptions& options,
                             const Inputs& inputs);

// Collective. Writes the prediction files, and gives the root the metrics, without a prefix.
Metrics evaluate_texts(const RunContext& context, const TrainOptions& options, const Inputs& inputs,
                       Executor& executor, const Dataset& data, const std::string& prefix);

}  // namespace lockstep
