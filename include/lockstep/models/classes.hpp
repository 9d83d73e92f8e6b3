// A classifier's classes, as config.json holds them.
#pragma once

#include <string>
#include <vector>

#include "lockstep/models/model_config.hpp"

namespace lockstep {

// By id. Without names they are LABEL_0, LABEL_1 and so on, as in transformers.
std::vector<std::string> read_classes(const ModelConfig& config);

// config.json's problem_type. As in transformers, a head with one output does regression.
std::string problem_type_of(int64_t classes);

// A config with these classes in id2label and label2id. If it has the same ones in another order,
// that order stays, since its head's rows are in it.
ModelConfig with_classes(const ModelConfig& config, std::vector<std::string> classes);

}  // namespace lockstep
