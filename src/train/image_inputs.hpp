// What a model of images has in place of a tokenizer, and the classes that its head is made for.
#pragma once

#include "lockstep/models/model_config.hpp"
#include "lockstep/train/model_inputs.hpp"

namespace lockstep {

bool takes_images(const ModelConfig& config);

// Refuses folders of images for a model of text, and files for a model of images.
void check_kind_of_data(const TrainOptions& options, bool model_takes_images);

// Collective. The classes of --train_dir if the run trains on it, and otherwise none.
std::vector<std::string> classes_to_train(const RunContext& context, const TrainOptions& options);

// Reads the folder's preprocessor_config.json, which must give the size that the model takes.
void add_image_processor(ModelInputs& inputs, const fs::path& folder);

}  // namespace lockstep
