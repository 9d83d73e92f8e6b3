// One parameter of a sweep. Every search picks quantiles, and a parameter turns one into a value.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lockstep/report/options.hpp"

namespace lockstep {

struct SweepParameter {
  enum class Shape : uint8_t { choice, integer, uniform, log_uniform, normal, log_normal, beta };

  std::string name;  // A nested one is "outer.inner".
  Shape shape = Shape::choice;
  // The bounds (their logarithms for log_uniform), or mu and sigma, or beta's a and b.
  double first = 0;
  double second = 1;
  double q = 0;  // If positive, values are rounded to its multiples.

  // Of a choice. A constant is a choice of one.
  std::vector<std::string> values;    // As JSON text.
  std::vector<double> probabilities;  // Empty if all are as likely.
  std::vector<double> positions;      // If all are numbers: in [0, 1], by their order of size.

  bool is_constant() const { return shape == Shape::choice && values.size() == 1; }
  // Whether some of its values are closer to each other than others.
  bool is_ordered() const { return shape != Shape::choice || !positions.empty(); }

  // As JSON text. `quantile` is in (0, 1).
  std::string value_at(double quantile) const;
  // Where that value lies: in [0, 1] if the parameter is ordered, and otherwise its index.
  double position_at(double quantile) const;
  // Of a choice: a quantile that gives values[index].
  double quantile_of(size_t index) const;
};

// A quantile for each parameter.
using SweepPoint = std::vector<double>;

JsonValues values_at(std::span<const SweepParameter> parameters, const SweepPoint& point);

// As JSON text, without the noise that multiplying by a step leaves: 0.3, not 0.30000000000000004.
std::string quantized_text(double value);

}  // namespace lockstep
