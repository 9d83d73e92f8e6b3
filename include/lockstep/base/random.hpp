// Counter-based random numbers: a value depends on its key and its position, never on who asks.
#pragma once

#include <cstdint>
#include <vector>

#include "lockstep/base/portable.hpp"

namespace lockstep {

class RandomKey {
 public:
  RandomKey() = default;
  LOCKSTEP_PORTABLE explicit RandomKey(uint64_t seed) : state_(mix64(seed)) {}

  // An independent key for one step, example, site or row of this one.
  LOCKSTEP_PORTABLE RandomKey child(uint64_t index) const {
    return RandomKey(state_ ^ mix64(index ^ 0xD1B54A32D192ED03ULL));
  }

  // Only 32-bit arithmetic, so that a loop over positions vectorizes. Each half of the key enters
  // before a round of its own; with one, two keys would give the same values in another order.
  LOCKSTEP_PORTABLE uint32_t bits(uint32_t position) const {
    uint32_t x = (position * 0x9E3779B9U) + static_cast<uint32_t>(state_);
    x = (x ^ (x >> 16)) * 0x21F0AAADU;
    x ^= static_cast<uint32_t>(state_ >> 32);
    x = (x ^ (x >> 15)) * 0x735A2D97U;
    return x ^ (x >> 15);
  }

  // In (0, 1).
  LOCKSTEP_PORTABLE float uniform(uint32_t position) const {
    return (static_cast<float>(bits(position) >> 9) + 0.5F) * 0x1p-23F;
  }

  // Standard normal.
  float normal(uint64_t position) const;

  // The numbers below `count` in a random order.
  std::vector<int64_t> permutation(int64_t count) const;

 private:
  // SplitMix64's step and finalizer.
  LOCKSTEP_PORTABLE static uint64_t mix64(uint64_t x) {
    x += 0x9E3779B97F4A7C15ULL;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }

  uint64_t state_ = 0;
};

}  // namespace lockstep
