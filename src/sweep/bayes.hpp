// Bayesian search: the points where a Gaussian process expects most improvement.
#pragma once

#include "lockstep/base/random.hpp"
#include "lockstep/sweep/trial.hpp"

namespace lockstep {

// The most promising first. Empty while too few trials have ended to learn from.
std::vector<SweepPoint> promising_points(const SweepFile& file, std::span<const Trial> trials,
                                         RandomKey key);

}  // namespace lockstep
