#include "lockstep/nn/parameters.hpp"

#include <functional>
#include <numeric>

namespace lockstep {

Tensor Parameter::value() const {
  return group_->weights.slice(range_).shaped(range_.size() / cols_, cols_);
}

Tensor Parameter::gradient() const {
  return group_->gradients.slice(range_).shaped(range_.size() / cols_, cols_);
}

Parameter ParameterGroup::add(std::vector<Slot> stacked) {
  const int64_t first = size();
  for (Slot& slot : stacked) {
    const int64_t count =
        std::accumulate(slot.shape.begin(), slot.shape.end(), int64_t{1}, std::multiplies());
    slot.range = {size(), size() + count};
    slots.push_back(std::move(slot));
  }
  const std::vector<int64_t>& shape = slots.back().shape;
  return {*this, {first, size()}, shape.size() > 1 ? shape.back() : size() - first};
}

}  // namespace lockstep
