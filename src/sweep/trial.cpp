#include "lockstep/sweep/trial.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace lockstep {

std::string_view name_of(TrialState state) {
  constexpr auto names = std::to_array<std::string_view>(
      {"running", "interrupted", "failed", "finished", "stopped early", "diverged", "skipped"});
  return names[static_cast<size_t>(state)];
}

std::vector<const Trial*> ranked(std::span<const Trial> trials, const SweepMetric& metric) {
  std::vector<const Trial*> order;
  for (const Trial& trial : trials) order.push_back(&trial);
  std::ranges::sort(order, {}, [&](const Trial* trial) {
    return std::pair(trial->score ? metric.cost(*trial->score) : HUGE_VAL, trial);
  });
  return order;
}

}  // namespace lockstep
