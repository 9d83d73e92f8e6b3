#include "lockstep/models/classes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lockstep/base/json.hpp"

namespace lockstep {

std::vector<std::string> read_classes(const ModelConfig& config) {
  std::vector<std::string> classes;
  const auto next_key = [&] { return fmt::format("id2label.{}", classes.size()); };
  while (config.has(next_key())) classes.push_back(config.word(next_key()));
  if (classes.empty() && config.has("id2label")) config.refuse("id2label", "ids must begin at 0");
  const int64_t count = config.size("num_labels", classes.empty() ? 2 : std::ssize(classes), 0);
  if (count != std::ssize(classes)) classes.clear();
  while (std::ssize(classes) < count) classes.push_back(fmt::format("LABEL_{}", classes.size()));
  return classes;
}

std::string problem_type_of(int64_t classes) {
  return classes == 1 ? "regression" : "single_label_classification";
}

ModelConfig with_classes(const ModelConfig& config, std::vector<std::string> classes) {
  if (std::vector own = read_classes(config); std::ranges::is_permutation(own, classes)) {
    classes = std::move(own);
  }
  // Appends, because inserting by key searches every earlier key.
  Json::object_t names;
  Json::object_t ids;
  for (size_t id = 0; id < classes.size(); ++id) {
    names.emplace_back(std::to_string(id), classes[id]);
    ids.emplace_back(classes[id], id);
  }
  ModelConfig named = config.with("id2label", names).with("label2id", ids);
  if (config.has("problem_type")) {
    named = named.with("problem_type", problem_type_of(std::ssize(classes)));
  }
  return config.has("num_labels") ? named.with("num_labels", classes.size()) : named;
}

}  // namespace lockstep
