// Reads what a file of weights lists.
#pragma once

#include <algorithm>
#include <array>

#include "lockstep/data/weight_source.hpp"

namespace lockstep::fuzzing {

inline void read_both_ends(const WeightSource& weights) {
  std::array<float, 64> values{};
  for (const TensorInfo& info : weights.tensors()) {
    const int64_t count = std::min(info.count(), std::ssize(values));
    for (const int64_t first : {int64_t{0}, info.count() - count}) {
      weights.read(info.name, first, host_view(std::span(values).first(count)));
    }
  }
}

}  // namespace lockstep::fuzzing
