#include "lockstep/models/model_config.hpp"

#include <algorithm>
#include <functional>
#include <sstream>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep {
namespace {

constexpr int64_t largest_size = 1 << 24;

Json override_value(const std::string& text) {
  if (text == "True" || text == "False") return text == "True";
  const Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? Json(text) : value;
}

const char* torch_name(DType dtype) {
  if (dtype == DType::bf16) return "bfloat16";
  return dtype == DType::f16 ? "float16" : "float32";
}

}  // namespace

ModelConfig::ModelConfig(const fs::path& path, const std::string& overrides)
    : origin_(fs::is_directory(path) ? path / "config.json" : path),
      values_(std::make_shared<Json>(read_json_object(origin_))) {
  std::istringstream items(overrides);
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) {
      throw InputError("--config_overrides: expected key=value, but found '{}'", item);
    }
    const std::string key = item.substr(0, equals);
    if (!values_->contains(key)) unknown_overrides_.insert(key);
    (*values_)[key] = override_value(item.substr(equals + 1));
  }
  if (!overrides.empty()) origin_ += " with --config_overrides";
}

ModelConfig ModelConfig::of_values(const Json& values, const std::string& origin) {
  ModelConfig config;
  config.origin_ = origin;
  config.values_ = std::make_shared<Json>(values);
  return config;
}

const Json* ModelConfig::find(const std::string& key) const {
  const Json* holder = values_.get();
  const size_t dot = key.find('.');
  if (dot == std::string::npos) {
    unknown_overrides_.erase(key);
  } else {
    holder = find(key.substr(0, dot));
    if (holder == nullptr) return nullptr;
    if (!holder->is_object()) refuse(key.substr(0, dot), "expected an object");
  }
  const auto found = holder->find(dot == std::string::npos ? key : key.substr(dot + 1));
  return found == holder->end() || found->is_null() ? nullptr : &*found;
}

bool ModelConfig::has(const std::string& key) const {
  const Json* value = find(key);
  return value != nullptr && !(value->is_object() && value->empty());
}

bool ModelConfig::is_null(const std::string& key) const {
  return find(key) == nullptr && values_->contains(key);
}

int64_t ModelConfig::size(const std::string& key, int64_t fallback, int64_t least) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_number_integer() || *value < least || *value > largest_size) {
    refuse(key, fmt::format("expected a whole number from {} to {}", least, largest_size));
  }
  return value->get<int64_t>();
}

float ModelConfig::number(const std::string& key, float fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_number() || *value < 0) refuse(key, "expected a number that is not negative");
  return value->get<float>();
}

float ModelConfig::probability(const std::string& key, float fallback) const {
  const float value = number(key, fallback);
  if (value >= 1) refuse(key, "expected a probability below 1");
  return value;
}

bool ModelConfig::flag(const std::string& key, bool fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) refuse(key, "expected true or false");
  return value->get<bool>();
}

std::string ModelConfig::text(const std::string& key, const std::string& fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_string()) refuse(key, "expected a string");
  return value->get<std::string>();
}

std::string ModelConfig::word(const std::string& key) const {
  const Json* value = find(key);
  const bool is_literal = value != nullptr && (value->is_number() || value->is_boolean());
  return is_literal ? value->dump() : text(key, "");
}

std::vector<std::string> ModelConfig::texts(const std::string& key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (!value->is_array() ||
      !std::all_of(value->begin(), value->end(), std::mem_fn(&Json::is_string))) {
    refuse(key, "expected a list of strings");
  }
  return value->get<std::vector<std::string>>();
}

ModelConfig ModelConfig::with(const std::string& key, const Json& value) const {
  ModelConfig changed = *this;
  changed.values_ = std::make_shared<Json>(*values_);
  (*changed.values_)[key] = value;
  return changed;
}

void ModelConfig::refuse(const std::string& key, const std::string& cause) const {
  const Json* value = find(key);
  throw InputError("{}: \"{}\" is {}; {}", origin_, key,
                   value != nullptr ? value->dump() : "absent", cause);
}

void ModelConfig::check_overrides() const {
  if (unknown_overrides_.empty()) return;
  throw InputError("--config_overrides: this model's config has no key '{}'",
                   *unknown_overrides_.begin());
}

std::string ModelConfig::saved_as(const std::string& architecture, DType dtype) const {
  nlohmann::json saved = *values_;  // Sorts the keys, as transformers does.
  saved["architectures"] = nlohmann::json::array({architecture});
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (saved.contains(key)) saved[key] = torch_name(dtype);
  }
  if (dtype != DType::f32 && !saved.contains("torch_dtype")) saved["dtype"] = torch_name(dtype);
  // Said outright, since it decides whether lm_head.weight is stored, and readers' defaults differ.
  if (architecture.ends_with("ForCausalLM")) {
    saved["tie_word_embeddings"] = flag("tie_word_embeddings", false);
  }
  // transformers has no default for it, and can neither train nor generate without.
  if (architecture.starts_with("T5") && !has("decoder_start_token_id")) {
    saved["decoder_start_token_id"] = size("pad_token_id", 0, 0);
  }
  // transformers would size the span head by the labels of the model that we started from.
  if (!architecture.ends_with("Classification")) {
    for (const char* key : {"id2label", "label2id", "num_labels", "_num_labels"}) saved.erase(key);
  }
  return saved.dump(2) + "\n";
}

}  // namespace lockstep
