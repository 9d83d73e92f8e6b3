// A translator comes from OpenNMT's flags and a corpus, or from a saved one, and has no tokenizer.
#pragma once

#include "lockstep/data/weight_source.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"
#include "lockstep/train/inputs.hpp"

namespace lockstep {

struct TranslatorInputs {
  Vocabularies vocabularies;
  bool is_new = false;                          // No saved model gave it.
  std::shared_ptr<const WeightSource> weights;  // Of OpenNMT's checkpoint. Null for a folder.
  int64_t first_step = 0;                       // Where a run begins, if it does not resume.
};

// Collective. Nothing unless --model_name_or_path is a translator's folder or OpenNMT's checkpoint.
std::optional<ModelInputs> load_saved_translator(const RunContext& context,
                                                 const TrainOptions& options);

// Collective, for OpenNMT's flags. The best metric is left to be named.
Inputs load_translation_inputs(const RunContext& context, const TrainOptions& options);

// For a translator that is not from a folder: the tensors that do not start at random, or null.
std::shared_ptr<const WeightSource> given_weights(const TrainOptions& options,
                                                  const ModelInputs& inputs, Log& log);

// The parameters of each side, as OpenNMT counts them: the generator is the decoder's.
std::string describe_sides(const Model& model);

}  // namespace lockstep
