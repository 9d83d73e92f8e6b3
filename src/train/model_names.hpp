// Where the parts of a model are to be found, when its name may be that of an adapter.
#pragma once

#include "lockstep/train/model_inputs.hpp"

namespace lockstep {

// The names under which each part of the model is looked for.
struct ModelNames {
  std::string config;
  std::string tokenizer;
  std::string image_processor;
  WeightOrigins weights;
  TuningOptions tuning;
};

// Collective.
ModelNames resolve_names(const RunContext& context, const TrainOptions& options);

}  // namespace lockstep
