#include "lockstep/sweep/parameter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "statistics.hpp"

namespace lockstep {
namespace {

using enum SweepParameter::Shape;

size_t index_at(const SweepParameter& parameter, double quantile) {
  const size_t last = parameter.values.size() - 1;
  if (parameter.probabilities.empty()) {
    return std::min(last, static_cast<size_t>(quantile * static_cast<double>(last + 1)));
  }
  size_t index = 0;
  while (index < last && quantile >= parameter.probabilities[index]) {
    quantile -= parameter.probabilities[index++];
  }
  return index;
}

double number_at(const SweepParameter& parameter, double quantile) {
  const double first = parameter.first;
  const double second = parameter.second;
  switch (parameter.shape) {
    case integer:
      return std::min(second, first + std::floor(quantile * (second - first + 1)));
    case log_uniform:
      return std::exp(std::lerp(first, second, quantile));
    case normal:
      return first + (second * normal_quantile(quantile));
    case log_normal:
      return std::exp(first + (second * normal_quantile(quantile)));
    case beta:
      return beta_quantile(quantile, first, second);
    default:
      return std::lerp(first, second, quantile);
  }
}

}  // namespace

std::string SweepParameter::value_at(double quantile) const {
  if (shape == choice) return values[index_at(*this, quantile)];
  const double number = number_at(*this, quantile);
  if (shape == integer) return fmt::format("{:.0f}", number);
  return q > 0 ? quantized_text(std::nearbyint(number / q) * q) : fmt::format("{}", number);
}

double SweepParameter::position_at(double quantile) const {
  if (shape == integer) return (number_at(*this, quantile) - first) / (second - first);
  if (shape != choice) return quantile;
  const size_t index = index_at(*this, quantile);
  return positions.empty() ? static_cast<double>(index) : positions[index];
}

double SweepParameter::quantile_of(size_t index) const {
  if (probabilities.empty()) {
    return (static_cast<double>(index) + 0.5) / static_cast<double>(values.size());
  }
  const std::span before = std::span(probabilities).first(index);
  return std::accumulate(before.begin(), before.end(), probabilities[index] / 2);
}

JsonValues values_at(std::span<const SweepParameter> parameters, const SweepPoint& point) {
  JsonValues values;
  for (size_t i = 0; i < parameters.size(); ++i) {
    values[parameters[i].name] = parameters[i].value_at(point[i]);
  }
  return values;
}

std::string quantized_text(double value) {
  return value == 0 ? "0" : fmt::format("{:.14g}", value);
}

}  // namespace lockstep
