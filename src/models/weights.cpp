#include "lockstep/models/weights.hpp"

#include <cmath>
#include <cstdlib>

#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

std::string plain_name(std::string name, const std::string& base_prefix) {
  if (name.starts_with(base_prefix)) name.erase(0, base_prefix.size());
  if (name.ends_with(".gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with(".beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return name;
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
  std::map<std::string, const TensorInfo*> unclaimed;
  for (const TensorInfo& tensor : source.tensors()) {
    if (!unclaimed.emplace(plain_name(tensor.name, model.base_prefix), &tensor).second) {
      match.unused.push_back(tensor.name);
    }
  }
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      const auto found = unclaimed.find(plain_name(slot.name, model.base_prefix));
      if (found != unclaimed.end() && found->second->shape == slot.shape) {
        match.stored_names[slot.name] = found->second->name;
        unclaimed.erase(found);
      } else if (found == unclaimed.end() || ignore_mismatched_sizes) {
        match.fresh.push_back(slot.name);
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

void initialize(const Slot& slot, RandomKey key, int64_t first, std::span<float> values) {
  const Initializer& rule = slot.initializer;
  const RandomKey slot_key = key.child(hash_bytes(slot.name));
  int64_t position = first;
  if (rule.sinusoidal) {
    for (float& value : values) value = sinusoid(position++, slot.shape.back());
    return;
  }
  for (float& value : values) {
    const bool is_random = rule.deviation != 0 && position / slot.shape.back() != rule.zero_row;
    value = rule.constant + (is_random ? rule.deviation * slot_key.normal(position) : 0);
    ++position;
  }
}

}  // namespace lockstep
