// W&B's rule for ending poor trials early. Values are costs: the lower, the better.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lockstep {

struct Hyperband {
  std::vector<int64_t> bands;  // Rising counts of a trial's reports of the metric.
  double eta = 3;              // About one trial in this many passes a band.
  bool strict = true;          // Judges the value at the band, and not the best so far.

  // The band that a running trial fails to pass, if any. `all` has the reports of every trial, its
  // own included.
  std::optional<int64_t> failed_band(std::span<const double> own,
                                     std::span<const std::vector<double>> all) const;
};

// min_iter, and that times each power of eta.
std::vector<int64_t> bands_from(int64_t min_iter, double eta);
// max_iter over each of the first `count` powers of eta.
std::vector<int64_t> bands_below(int64_t max_iter, int64_t count, double eta);

}  // namespace lockstep
