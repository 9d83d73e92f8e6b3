// From the flags and the machine to a run's layout. `train` and `plan` both decide it here.
#pragma once

#include <optional>

#include "lockstep/planning/choice.hpp"
#include "lockstep/train/inputs.hpp"
#include "lockstep/train/timetable.hpp"

namespace lockstep {

// The ranks that take different examples if the flags are followed. They fix the global batch.
int64_t asked_replicas(const TrainOptions& options, int ranks);

// `timetable` is null if the job does not train. The result refers to it and to the inputs.
Workload workload_of(const Inputs& inputs, Timetable* timetable, int64_t global_batch);

// What a process that computes on the CPU will hold besides tensors, if it has read its inputs.
int64_t host_overhead(const TrainOptions& options);

Estimator estimator_for(Model& model, const TrainOptions& options, Workload workload,
                        Machine machine);

// `free` has what each rank's device could give, or nothing if that is not known.
std::optional<MemoryCaps> caps_of(const PlacementOptions& placement, bool on_gpu,
                                  const std::vector<int64_t>& free);

LayoutChoice choose_layout(Estimator& estimator, const TrainOptions& options,
                           const std::optional<MemoryCaps>& caps, std::vector<std::string>& notes);

// Why nothing fits, and the least that would.
std::string explain_misfit(Estimator& estimator, const RunLayout& closest, const MemoryCaps& caps);

struct SettledLayout {
  RunLayout layout;
  StageNeed need;        // This rank's.
  int64_t snapshot = 0;  // The bytes that it would keep to save in the background.
};

// Collective, before any weight is read. What cannot fit is refused, with what would.
SettledLayout settle_layout(const RunContext& context, const TrainOptions& options, Model& model,
                            Workload workload, const Timetable* timetable);

}  // namespace lockstep
