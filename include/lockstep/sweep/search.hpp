// Chooses a sweep's next trial, from nothing but the seed and the trials so far.
#pragma once

#include <functional>

#include "lockstep/base/random.hpp"
#include "lockstep/sweep/trial.hpp"

namespace lockstep {

// INT64_MAX if it is more than that.
int64_t grid_size(std::span<const SweepParameter> parameters);

SweepPoint random_point(size_t parameters, RandomKey key);

// None if nothing is left to try. Random and Bayesian search never repeat a trial's values, and
// pass over those that `is_valid` refuses. A grid gives every point, the last name varying fastest.
std::optional<SweepPoint> next_point(const SweepFile& file, std::span<const Trial> trials,
                                     RandomKey key,
                                     const std::function<bool(const JsonValues&)>& is_valid);

}  // namespace lockstep
