// What a classifier's logits amount to, whatever it classifies: metrics and files.
#pragma once

#include "lockstep/tasks/task.hpp"

namespace lockstep {

struct ClassExample {
  std::string name;  // For an image, its path within its folder.
  int32_t label = no_label;
};

// "accuracy" and "f1", from 0 to 1.
std::vector<std::string> class_metric_names();

// Writes `folder`/<prefix>_predictions.json, and the logits to <prefix>_predictions.safetensors.
// If the examples have labels, it also writes <prefix>_confusion_matrix.json and gives the metrics.
// F1 is scikit-learn's macro average: over the classes that are some example's label or prediction.
Metrics score_classes(std::span<const std::string> classes, std::span<const ClassExample> examples,
                      const Outputs& logits, const fs::path& folder, const std::string& prefix);

}  // namespace lockstep
