// What a model of images has in place of a tokenizer.
#pragma once

#include "lockstep/train/model_inputs.hpp"

namespace lockstep {

// Collective. Whether the model takes images. It refuses folders of images for a model of text, and
// files for a model of images.
bool agree_on_kind_of_data(const RunContext& context, const TrainOptions& options,
                           const fs::path& config_path);

// Reads the folder's preprocessor_config.json, which must give the size that the model takes.
void add_image_processor(ModelInputs& inputs, const fs::path& folder);

}  // namespace lockstep
