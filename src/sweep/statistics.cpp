#include "statistics.hpp"

#include <cmath>
#include <numbers>

namespace lockstep {
namespace {

// A sweep asks for a few values a trial, so bisection is fast enough.
template <class Rising>
double inverse_of(const Rising& cdf, double probability, double low, double high) {
  for (int halving = 0; halving < 100; ++halving) {
    const double middle = (low + high) / 2;
    (cdf(middle) < probability ? low : high) = middle;
  }
  return (low + high) / 2;
}

// The hypergeometric series, whose terms fall from the first on if x is below the mean.
double beta_cdf(double x, double a, double b) {
  const bool mirrored = x > (a + 1) / (a + b + 2);
  const double y = mirrored ? 1 - x : x;
  const double lead = mirrored ? b : a;
  double sum = 0;
  double term = 1;
  for (int n = 0; term > sum * 1e-17; ++n) {
    sum += term;
    term *= y * (a + b + n) / (lead + 1 + n);
  }
  const double log_beta = std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b);
  const double tail = std::exp((a * std::log(x)) + (b * std::log1p(-x)) - log_beta) * sum / lead;
  return mirrored ? 1 - tail : tail;
}

}  // namespace

double normal_density(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) { return inverse_of(normal_cdf, probability, -10, 10); }

double beta_quantile(double probability, double a, double b) {
  return inverse_of([&](double x) { return beta_cdf(x, a, b); }, probability, 0, 1);
}

}  // namespace lockstep
