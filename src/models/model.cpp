#include <algorithm>
#include <array>
#include <set>

#include "families.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/translator.hpp"

namespace lockstep {
namespace {

struct Family {
  std::vector<std::string> types;  // config.json's model_type
  std::string task;
  Model (*build)(const ModelConfig&);
};

// A line for each head. A type's first is its usual one.
std::vector<Family> all_families() {
  const std::vector<std::string> encoders{"bert", "distilbert", "roberta", "xlm-roberta"};
  return {
      {encoders, "question-answering", build_span_encoder},
      {encoders, "text-classification", build_classifying_encoder},
      {{"llama"}, "causal-lm", build_llama},
      {{"mistral"}, "causal-lm", build_mistral},
      {{"qwen2"}, "causal-lm", build_qwen2},
      {{"t5"}, "seq2seq", build_t5},
      {{"vit"}, "image-classification", build_vit},
      {{"opennmt-lstm"}, std::string(translation_task), build_translator},
  };
}

std::vector<Family> families_of(const ModelConfig& config) {
  if (config.has("quantization_config")) {
    config.refuse("quantization_config", "Lockstep supports weights in f32, bf16 and f16");
  }
  const std::string wanted = config.text("model_type", "");
  std::vector<Family> found;
  std::set<std::string> known;
  for (const Family& family : all_families()) {
    known.insert(family.types.begin(), family.types.end());
    if (std::ranges::count(family.types, wanted) > 0) found.push_back(family);
  }
  if (!found.empty()) return found;
  config.refuse("model_type", "Lockstep supports " + join(std::vector(known.begin(), known.end())));
}

constexpr std::array<std::pair<std::string_view, Activation>, 6> activations{{
    {"gelu", Activation::gelu},
    {"gelu_new", Activation::gelu_tanh},
    {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"relu", Activation::relu},
    {"silu", Activation::silu},
    {"swish", Activation::silu},
}};

}  // namespace

Activation read_activation(const ModelConfig& config, const std::string& key,
                           const std::string& fallback) {
  const std::string wanted = config.text(key, fallback);
  std::vector<std::string> names;
  for (const auto& [name, activation] : activations) {
    if (name == wanted) return activation;
    names.emplace_back(name);
  }
  config.refuse(key, "Lockstep supports " + join(names));
}

int32_t read_token_id(const ModelConfig& config, const std::string& key, int32_t fallback,
                      int64_t vocabulary) {
  const int64_t id = config.size(key, fallback, 0);
  if (id >= vocabulary) config.refuse(key, fmt::format("it must be below {}", vocabulary));
  return static_cast<int32_t>(id);
}

std::vector<std::string> tasks_of(const ModelConfig& config) {
  std::vector<std::string> tasks;
  for (const Family& family : families_of(config)) tasks.push_back(family.task);
  return tasks;
}

Model build_model(const ModelConfig& config) { return build_model(config, tasks_of(config)[0]); }

Model build_model(const ModelConfig& config, const std::string& task) {
  for (const Family& family : families_of(config)) {
    if (family.task != task) continue;
    Model model = family.build(config);
    model.task = task;
    config.check_overrides();
    return model;
  }
  config.refuse("model_type", fmt::format("Lockstep trains that for {}, and not for {}",
                                          join(tasks_of(config)), task));
}

int64_t Model::parameter_count() const {
  int64_t count = 0;
  for (const auto& group : groups) count += group->size();
  return count;
}

}  // namespace lockstep
