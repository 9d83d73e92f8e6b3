#include <array>

#include "families.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

template <class Value>
using Named = std::pair<std::string_view, Value>;

constexpr std::array<Named<Model (*)(const ModelConfig&)>, 10> families{{
    {"bert", build_bert},
    {"distilbert", build_distilbert},
    {"llama", build_llama},
    {"mistral", build_mistral},
    {"opennmt-lstm", build_translator},
    {"qwen2", build_qwen2},
    {"roberta", build_roberta},
    {"t5", build_t5},
    {"vit", build_vit},
    {"xlm-roberta", build_xlm_roberta},
}};

constexpr std::array<Named<Activation>, 6> activations{{
    {"gelu", Activation::gelu},
    {"gelu_new", Activation::gelu_tanh},
    {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"relu", Activation::relu},
    {"silu", Activation::silu},
    {"swish", Activation::silu},
}};

auto choose(const auto& table, const ModelConfig& config, const std::string& key,
            const std::string& fallback) {
  const std::string wanted = config.text(key, fallback);
  std::vector<std::string> names;
  for (const auto& [name, value] : table) {
    if (name == wanted) return value;
    names.emplace_back(name);
  }
  config.refuse(key, "Lockstep supports " + join(names));
}

}  // namespace

Activation read_activation(const ModelConfig& config, const std::string& key,
                           const std::string& fallback) {
  return choose(activations, config, key, fallback);
}

Model build_model(const ModelConfig& config) {
  Model model = choose(families, config, "model_type", "")(config);
  config.check_overrides();
  return model;
}

int64_t Model::parameter_count() const {
  int64_t count = 0;
  for (const auto& group : groups) count += group->size();
  return count;
}

}  // namespace lockstep
