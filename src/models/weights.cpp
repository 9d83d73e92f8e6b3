#include "lockstep/models/weights.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "t5_config.hpp"

namespace lockstep {
namespace {

constexpr std::string_view head_name = "lm_head.weight";

// Old files hold these. The first follows from the config, and the second was never used.
bool is_leftover(const std::string& name) {
  return name.ends_with("rotary_emb.inv_freq") ||
         name.ends_with("EncDecAttention.relative_attention_bias.weight");
}

std::string plain_name(std::string name, const std::string& base_prefix) {
  if (name.starts_with(base_prefix)) name.erase(0, base_prefix.size());
  if (name.ends_with(".gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with(".beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
}

using TensorsByName = std::map<std::string, const TensorInfo*>;

bool hold_same_values(const WeightSource& source, const TensorInfo& a, const TensorInfo& b) {
  if (a.shape != b.shape) return false;
  constexpr int64_t piece = 1 << 18;
  std::vector<float> of_a;
  std::vector<float> of_b;
  for (int64_t first = 0; first < a.count(); first += piece) {
    of_a.resize(std::min(piece, a.count() - first));
    of_b.resize(of_a.size());
    source.read(a.name, first, host_view(of_a));
    source.read(b.name, first, host_view(of_b));
    const auto bits = [](float value) { return bits_of(value); };
    if (!std::ranges::equal(of_a, of_b, {}, bits, bits)) return false;
  }
  return true;
}

// Leaves a tied tensor under its slot's name only, whichever of its names it is stored under.
void merge_tied(const Model& model, const WeightSource& source, TensorsByName& stored) {
  for (const auto& [alias, name] : model.tied_names) {
    const auto copy = stored.extract(plain_name(alias, model.base_prefix));
    if (copy.empty()) continue;
    const auto [kept, is_only] = stored.emplace(plain_name(name, model.base_prefix), copy.mapped());
    if (is_only || hold_same_values(source, *kept->second, *copy.mapped())) continue;
    throw InputError("{}: {} differs from {}, but {}", source.origin(), copy.mapped()->name,
                     kept->second->name,
                     alias == head_name ? "the config ties them; to keep both, set "
                                          "tie_word_embeddings to false in config.json"
                                        : "this family has one table for both");
  }
}

float sinusoid(int64_t element, int64_t width) {
  const auto [row, col] = std::div(element, width);
  const double exponent = static_cast<double>(col - (col % 2)) / static_cast<double>(width);
  const double angle = static_cast<double>(row) / std::pow(10000, exponent);
  return static_cast<float>(col % 2 == 0 ? std::sin(angle) : std::cos(angle));
}

}  // namespace

WeightMatch match_weights(const Model& model, const WeightSource& source,
                          bool ignore_mismatched_sizes) {
  WeightMatch match;
  TensorsByName unclaimed;
  for (const TensorInfo& tensor : source.tensors()) {
    if (is_leftover(tensor.name)) continue;
    if (!unclaimed.emplace(plain_name(tensor.name, model.base_prefix), &tensor).second) {
      match.unused.push_back(tensor.name);
    }
  }
  merge_tied(model, source, unclaimed);
  for (const auto& group : model.groups) {
    // An adapter brings a classifier of its own, for other classes than its base has.
    const bool is_replaced =
        !model.saved_prefix.empty() && !model.limits.classes.empty() && group->saved;
    for (const Slot& slot : group->slots) {
      const auto found = unclaimed.find(plain_name(slot.name, model.base_prefix));
      if (found != unclaimed.end() && found->second->shape == slot.shape) {
        match.stored_names[slot.name] = found->second->name;
        unclaimed.erase(found);
      } else if (found == unclaimed.end() || ignore_mismatched_sizes || is_replaced) {
        if (!slot.is_adapter) match.fresh.push_back(slot.name);
      } else {
        throw InputError(
            "{}: {} has shape {}, but the config gives {}; use the config that belongs to these "
            "weights, or --ignore_mismatched_sizes to start such tensors afresh",
            source.origin(), found->second->name, format_shape(found->second->shape),
            format_shape(slot.shape));
      }
    }
  }
  for (const auto& [name, tensor] : unclaimed) match.unused.push_back(tensor->name);
  if (match.stored_names.empty()) {
    throw InputError("{}: none of its tensors ({}) belongs to a {}", source.origin(),
                     join(match.unused, 2), model.architecture);
  }
  return match;
}

bool weights_decide_tying(const ModelConfig& config) {
  return config.text("model_type", "") == "t5" && config.flag("tie_word_embeddings", true);
}

bool stores_own_head(const WeightSource& source) {
  const std::vector<TensorInfo>& tensors = source.tensors();
  const auto head = std::ranges::find(tensors, head_name, &TensorInfo::name);
  const auto table = std::ranges::find_if(tensors, [](const TensorInfo& tensor) {
    return tensor.name.ends_with("shared.weight") || tensor.name.ends_with("embed_tokens.weight");
  });
  return head != tensors.end() && table != tensors.end() &&
         !hold_same_values(source, *head, *table);
}

ModelConfig untied(const ModelConfig& config) {
  ModelConfig apart = config.with("tie_word_embeddings", false);
  if (config.text("model_type", "") != "t5") return apart;
  return apart.with("scale_decoder_outputs", scales_decoder_output(config));
}

void initialize(const Slot& slot, RandomKey key, int64_t first, std::span<float> values) {
  const Computing computing;
  const Initializer& rule = slot.initializer;
  const RandomKey slot_key = key.child(hash_bytes(slot.name));
  int64_t position = first;
  if (rule.sinusoidal) {
    for (float& value : values) value = sinusoid(position++, slot.shape.back());
    return;
  }
  if (rule.bound != 0) {
    for (float& value : values) {
      value = rule.bound * ((2 * slot_key.uniform(static_cast<uint32_t>(position++))) - 1);
    }
    return;
  }
  for (float& value : values) {
    const bool is_random = rule.deviation != 0 && position / slot.shape.back() != rule.zero_row;
    value = rule.constant + (is_random ? rule.deviation * slot_key.normal(position) : 0);
    ++position;
  }
}

}  // namespace lockstep
