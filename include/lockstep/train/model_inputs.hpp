// The model and tokenizer that the flags name: a whole model, or an adapter and its base.
#pragma once

#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/text/tokenizer.hpp"
#include "lockstep/train/session.hpp"

namespace lockstep {

struct ImageProcessor;
struct TranslatorInputs;

// Where the first weights come from, by names as --model_name_or_path takes them.
struct WeightOrigins {
  std::string base;     // Empty for random weights.
  std::string adapter;  // Empty for none, or for a new one.
};

struct ModelInputs {
  Model model;                         // With its adapters and frozen groups, and no memory yet.
  Tokenizer tokenizer;                 // Not to be used if there is an image processor.
  std::vector<NamedFile> model_files;  // To be saved with the weights; the config is first.
  std::string config_in_save_dtype;    // The first of those says f32.
  WeightOrigins origins;
  TuningOptions tuning;                                   // From the flags, or from the adapter.
  std::shared_ptr<const ImageProcessor> image_processor;  // Null for a model of text.
  std::shared_ptr<const TranslatorInputs> translator;     // If set, it too replaces the tokenizer.
};

// Both are collective; the root alone downloads.
ModelInputs load_model_inputs(const RunContext& context, const TrainOptions& options);
fs::path locate_on_root(const RunContext& context, const std::string& name, ModelFiles wanted,
                        const HubOptions& options);

}  // namespace lockstep
