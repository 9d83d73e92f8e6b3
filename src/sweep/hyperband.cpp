#include "lockstep/sweep/hyperband.hpp"

#include <algorithm>

namespace lockstep {
namespace {

constexpr int64_t most_bands = 100;

}  // namespace

std::optional<int64_t> Hyperband::failed_band(std::span<const double> own,
                                              std::span<const std::vector<double>> all) const {
  const auto next = std::ranges::upper_bound(bands, std::ssize(own));
  if (next == bands.begin()) return std::nullopt;
  const int64_t band = *std::prev(next);
  std::vector<double> at_band;
  for (const std::vector<double>& reports : all) {
    if (std::ssize(reports) >= band) at_band.push_back(reports[band - 1]);
  }
  std::ranges::sort(at_band);
  const double threshold =
      at_band[static_cast<size_t>(1 / eta * static_cast<double>(at_band.size()))];
  const double value = strict ? own[band - 1] : std::ranges::min(own);
  return value > threshold ? std::optional(band) : std::nullopt;
}

std::vector<int64_t> bands_from(int64_t min_iter, double eta) {
  std::vector<int64_t> bands;
  auto band = static_cast<double>(min_iter);
  while (band < 1e12 && std::ssize(bands) < most_bands) {
    bands.push_back(static_cast<int64_t>(band));
    band *= eta;
  }
  return bands;
}

std::vector<int64_t> bands_below(int64_t max_iter, int64_t count, double eta) {
  std::vector<int64_t> bands;
  double band = static_cast<double>(max_iter) / eta;
  while (band >= 1 && std::ssize(bands) < std::min(count, most_bands)) {
    bands.insert(bands.begin(), static_cast<int64_t>(band));
    band /= eta;
  }
  return bands;
}

}  // namespace lockstep
