#include "scale.hpp"

#include <algorithm>
#include <cmath>

#include "html.hpp"

namespace lockstep {
namespace {

constexpr double most_intervals = 5;
constexpr double largest_shown = 1e300;  // So that a difference is finite.

}  // namespace

Scale::Scale(const Axis& axis, double least, double most) : is_logarithmic_(axis.is_logarithmic) {
  if (const size_t count = axis.categories.size(); count > 0) {
    low_ = -0.5;
    high_ = static_cast<double>(count) - 0.5;
    const size_t stride = ((count - 1) / 10) + 1;
    for (size_t index = 0; index < count; index += stride) {
      ticks_.push_back(
          {static_cast<double>(index),
           shortened(axis.categories[index], 48 * stride / std::max<size_t>(count, 2))});
    }
    return;
  }
  low_ = is_logarithmic_ ? std::log10(least) : std::clamp(least, -largest_shown, largest_shown);
  high_ = is_logarithmic_ ? std::log10(most) : std::clamp(most, -largest_shown, largest_shown);
  double margin = 0.05 * (high_ - low_);
  if (margin <= std::max(1e-7 * std::abs(high_), 1 / largest_shown)) {
    margin = axis.is_whole || std::abs(high_) < 1e-100 ? 1 : 0.1 * std::abs(high_);
  }
  low_ -= margin;
  high_ += margin;
  if (is_logarithmic_) {
    add_power_ticks();
  } else {
    add_even_ticks(axis.is_whole);
  }
}

double Scale::place_of(double value) const {
  return std::clamp(((is_logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_), 0.0,
                    1.0);
}

void Scale::add_even_ticks(bool is_whole) {
  const double rough = (high_ - low_) / most_intervals;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  double gap = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= 0.8 * rough) gap = factor * power;
  }
  if (is_whole) gap = std::max(gap, 1.0);
  const bool is_tiny = std::max(-low_, high_) < 1e-3;
  for (int64_t index = std::llround(std::ceil(low_ / gap));
       static_cast<double>(index) * gap <= high_; ++index) {
    const double value = static_cast<double>(index) * gap;
    std::string label = gap >= 1 ? shown_number(value) : fmt::format("{:.8g}", value);
    // Or one axis would have both 5e-05 and 0.0001.
    if (is_tiny && index != 0)
      label = fmt::format("{:.8g}e{:.0f}", value / power / 10, std::log10(power) + 1);
    ticks_.push_back({value, label});
  }
}

void Scale::add_power_ticks() {
  const int stride = static_cast<int>(std::ceil((high_ - low_) / (most_intervals + 1)));
  for (int exponent = static_cast<int>(std::floor(low_)); exponent <= high_; exponent += stride) {
    for (const int factor : {1, 3}) {
      const double place = exponent + std::log10(factor);
      if (place < low_ || place > high_ || (factor > 1 && high_ - low_ > 3)) continue;
      const double value = factor * std::pow(10, exponent);
      ticks_.push_back(
          {value, exponent < -2 ? fmt::format("{}e{}", factor, exponent) : shown_number(value)});
    }
  }
}

}  // namespace lockstep
