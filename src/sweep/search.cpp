#include "lockstep/sweep/search.hpp"

#include <algorithm>

#include "bayes.hpp"

namespace lockstep {
namespace {

constexpr int most_draws = 5000;

SweepPoint grid_point(std::span<const SweepParameter> parameters, size_t index) {
  SweepPoint point(parameters.size());
  for (size_t i = parameters.size(); i-- > 0;) {
    point[i] = parameters[i].quantile_of(index % parameters[i].values.size());
    index /= parameters[i].values.size();
  }
  return point;
}

}  // namespace

int64_t grid_size(std::span<const SweepParameter> parameters) {
  int64_t size = 1;
  for (const SweepParameter& parameter : parameters) {
    if (__builtin_mul_overflow(size, std::ssize(parameter.values), &size)) return INT64_MAX;
  }
  return size;
}

SweepPoint random_point(size_t parameters, RandomKey key) {
  SweepPoint point(parameters);
  for (size_t i = 0; i < parameters; ++i) point[i] = key.child(i).uniform(0);
  return point;
}

std::optional<SweepPoint> next_point(const SweepFile& file, std::span<const Trial> trials,
                                     RandomKey key,
                                     const std::function<bool(const JsonValues&)>& is_valid) {
  if (file.method == SweepMethod::grid) {
    if (std::ssize(trials) >= grid_size(file.parameters)) return std::nullopt;
    return grid_point(file.parameters, trials.size());
  }
  std::vector<JsonValues> refused;
  const auto will_do = [&](const SweepPoint& point) {
    const JsonValues values = values_at(file.parameters, point);
    if (std::ranges::count(trials, values, &Trial::values) > 0) return false;
    if (std::ranges::count(refused, values) > 0) return false;
    if (is_valid(values)) return true;
    refused.push_back(values);
    return false;
  };
  const RandomKey own = key.child(trials.size());
  if (file.method == SweepMethod::bayes) {
    for (const SweepPoint& point : promising_points(file, trials, own.child(most_draws))) {
      if (will_do(point)) return point;
    }
  }
  for (int draw = 0; draw < most_draws; ++draw) {
    SweepPoint point = random_point(file.parameters.size(), own.child(draw));
    if (will_do(point)) return point;
  }
  return std::nullopt;
}

}  // namespace lockstep
