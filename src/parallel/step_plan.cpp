#include "lockstep/parallel/step_plan.hpp"

namespace lockstep {

std::vector<Action> plan_step(const Model& model, int micro_batches) {
  const int units = static_cast<int>(model.units.size());
  std::vector<int> first_user(model.groups.size());
  for (int unit = units - 1; unit >= 0; --unit) {
    for (const int group : model.units[unit].groups) first_user[group] = unit;
  }

  std::vector<Action> plan;
  for (int micro_batch = 0; micro_batch < micro_batches; ++micro_batch) {
    plan.push_back({Action::Kind::begin, micro_batch});
    for (int unit = 0; unit < units; ++unit) plan.push_back({Action::Kind::forward, unit});
    for (int unit = units - 1; unit >= 0; --unit) {
      plan.push_back({Action::Kind::backward, unit});
      if (micro_batch + 1 < micro_batches) continue;
      for (const int group : model.units[unit].groups) {
        if (first_user[group] == unit) plan.push_back({Action::Kind::reduce, group});
      }
    }
  }
  return plan;
}

}  // namespace lockstep
