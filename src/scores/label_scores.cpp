#include "lockstep/scores/label_scores.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace lockstep {
namespace {

double sum_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

std::vector<double> ranks_of(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  ranks.reserve(values.size());
  for (const double value : values) {
    const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), value);
    ranks.push_back(static_cast<double>((first - sorted.begin()) + (end - sorted.begin())) / 2);
  }
  return ranks;
}

}  // namespace

double binary_f1(std::span<const double> predicted, std::span<const double> wanted) {
  const double both = std::inner_product(predicted.begin(), predicted.end(), wanted.begin(), 0.0);
  return both == 0 ? 0 : 2 * both / (sum_of(predicted) + sum_of(wanted));
}

double pearson(std::span<const double> predicted, std::span<const double> wanted) {
  const auto count = static_cast<double>(wanted.size());
  const double predicted_mean = sum_of(predicted) / count;
  const double wanted_mean = sum_of(wanted) / count;
  double together = 0;
  double predicted_spread = 0;
  double wanted_spread = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double x = predicted[i] - predicted_mean;
    const double y = wanted[i] - wanted_mean;
    together += x * y;
    predicted_spread += x * x;
    wanted_spread += y * y;
  }
  return together == 0 ? 0 : together / std::sqrt(predicted_spread * wanted_spread);
}

double spearman(std::span<const double> predicted, std::span<const double> wanted) {
  // NaN has no rank, and sorting it would be undefined.
  if (std::ranges::any_of(predicted, [](double value) { return std::isnan(value); })) return NAN;
  return pearson(ranks_of(predicted), ranks_of(wanted));
}

}  // namespace lockstep
