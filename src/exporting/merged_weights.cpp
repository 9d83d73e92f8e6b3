#include "merged_weights.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {
namespace {

// PEFT's name for the module that a weight belongs to, with the dot after it.
std::string peft_module(const std::string& weight) {
  return "base_model.model." + weight.substr(0, weight.rfind('.') + 1);
}

}  // namespace

MergedWeights::MergedWeights(const Model& model, std::unique_ptr<WeightSource> base,
                             std::unique_ptr<WeightSource> adapter, int64_t rank, float scale)
    : base_(std::move(base)), adapter_(std::move(adapter)), rank_(rank), scale_(scale) {
  // A classifier's adapter has a head for its own classes.
  WeightMatch match = match_weights(model, *base_, !model.limits.classes.empty());
  unused_ = match.unused;
  Shapes unclaimed;
  for (const TensorInfo& info : adapter_->tensors()) unclaimed[info.name] = info.shape;
  const auto is_adapted = [&](const std::string& weight) {
    return std::ranges::any_of(adapter_->tensors(), [&](const TensorInfo& info) {
      return info.name.starts_with(peft_module(weight));
    });
  };

  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      add(slot.name, slot.shape, match.stored_names[slot.name], unclaimed);
      for (const auto& [alias, tied_to] : model.tied_names) {
        if (tied_to != slot.name || !(is_adapted(alias) || is_adapted(tied_to))) continue;
        add(alias, slot.shape, match.stored_names[slot.name], unclaimed);
        unties_ = true;
      }
    }
  }
  if (!unclaimed.empty()) {
    throw InputError("{}: tensor '{}' has no place in the {} that is made from {}", origin(),
                     unclaimed.begin()->first, model.architecture, base_->origin());
  }
}

bool MergedWeights::claim(Shapes& unclaimed, const std::string& name,
                          const std::vector<int64_t>& shape) const {
  const auto found = unclaimed.extract(name);
  if (!found.empty() && found.mapped() != shape) {
    throw InputError("{}: tensor '{}' has shape {}, but the base model {} and r = {} need {}",
                     origin(), name, format_shape(found.mapped()), base_->origin(), rank_,
                     format_shape(shape));
  }
  return !found.empty();
}

void MergedWeights::add(const std::string& name, const std::vector<int64_t>& shape,
                        const std::string& stored, Shapes& unclaimed) {
  const std::string module = peft_module(name);
  const std::string leaf = name.substr(name.rfind('.') + 1);
  Recipe recipe{.source = base_.get(), .weight = stored};
  // PEFT saves a whole head or embedding that has an adapter of its own as its base_layer.
  for (const std::string& whole : {module + leaf, module + "base_layer." + leaf}) {
    if (claim(unclaimed, whole, shape)) recipe = {.source = adapter_.get(), .weight = whole};
  }
  if (recipe.weight.empty()) {
    throw InputError("tensor '{}' is neither in the base model {} nor in the adapter {}", name,
                     base_->origin(), origin());
  }
  if (leaf == "weight" && shape.size() == 2) {
    const std::string a = module + "lora_A.weight";
    const std::string b = module + "lora_B.weight";
    const bool has_a = claim(unclaimed, a, {rank_, shape[1]});
    if (has_a != claim(unclaimed, b, {shape[0], rank_})) {
      throw InputError("{}: tensor '{}' is missing", origin(), has_a ? b : a);
    }
    if (has_a) recipe = {recipe.source, recipe.weight, a, b, shape[1]};
  }
  tensors_.push_back({name, shape, DType::f32});
  recipes_[name] = recipe;
}

const std::vector<float>& MergedWeights::scaled_a(const Recipe& recipe) const {
  if (cached_ != &recipe) {
    cached_ = nullptr;
    cached_a_.resize(rank_ * recipe.cols);
    adapter_->read(recipe.a, 0, host_view(cached_a_));
    for (float& value : cached_a_) value *= scale_;
    cached_ = &recipe;
  }
  return cached_a_;
}

void MergedWeights::read(const std::string& name, int64_t first, const Tensor& into) const {
  const Recipe& recipe = recipes_.at(name);
  if (recipe.a.empty()) return recipe.source->read(recipe.weight, first, into);

  const int64_t cols = recipe.cols;
  const Range rows{first / cols, ceil_div(first + into.count(), cols)};
  std::vector<float> weight(rows.size() * cols);
  std::vector<float> b(rows.size() * rank_);
  recipe.source->read(recipe.weight, rows.begin * cols, host_view(weight));
  adapter_->read(recipe.b, rows.begin * rank_, host_view(b));
  launcher_->multiply({.a = host_view(b).shaped(rows.size(), rank_),
                       .b = host_view(scaled_a(recipe)).shaped(rank_, cols),
                       .out = host_view(weight).shaped(rows.size(), cols),
                       .add = true});
  convert(weight.data() + (first % cols), DType::f32, into.data, into.dtype, into.count());
}

}  // namespace lockstep
