#include "lockstep/base/random.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace lockstep {

// Box and Muller's transform.
float RandomKey::normal(uint64_t position) const {
  const RandomKey pair = child(position);
  return std::sqrt(-2 * std::log(pair.uniform(0))) *
         std::cos(2 * std::numbers::pi_v<float> * pair.uniform(1));
}

// Fisher and Yates's shuffle, written out because std::shuffle differs between libraries.
std::vector<int64_t> RandomKey::permutation(int64_t count) const {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[child(i).state_ % (i + 1)]);
  return order;
}

}  // namespace lockstep
