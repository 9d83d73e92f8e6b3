// A plan, as a table for people and as JSON.
#pragma once

#include <optional>

#include "lockstep/planning/choice.hpp"

namespace lockstep {

struct PlanReport {
  const Model& model;
  bool on_gpu = false;
  std::vector<std::string> notes;
  std::optional<int64_t> steps;  // Absent if the job does not train, or its length is not known.
  int64_t global_batch = 0;
  std::optional<int64_t> disk_bytes;
  LayoutChoice choice;
  std::vector<StageNeed> stages;
  std::optional<MemoryCaps> caps;
  std::vector<int64_t> snapshots;  // In bytes, by stage; empty if the steps are not known.
};

std::string plan_table(const PlanReport& report);
std::string plan_json(const PlanReport& report);

}  // namespace lockstep
