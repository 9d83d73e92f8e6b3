// Named results, such as {"exact_match", 85.2}, in the order that they are shown.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct Metric {
  std::string name;
  double value = 0;
};

using Metrics = std::vector<Metric>;

inline std::optional<double> find_metric(const Metrics& metrics, std::string_view name) {
  for (const Metric& metric : metrics) {
    if (metric.name == name) return metric.value;
  }
  return std::nullopt;
}

}  // namespace lockstep
