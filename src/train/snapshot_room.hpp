// Whether a run keeps a snapshot to write its checkpoints from. `train` and `plan` decide it here.
#pragma once

#include "layout_choice.hpp"

namespace lockstep {

// What a rank of `stage` keeps. 0 if the flags turn it off, if no checkpoint comes before the last
// step, or if a cap on the host's memory leaves no room on some rank.
int64_t snapshot_bytes(Estimator& estimator, const TrainOptions& options, const RunLayout& layout,
                       const Timetable& timetable, int stage);

// Collective, before the run takes its memory. The log is told the answer.
bool has_room_for_snapshot(const RunContext& context, const SettledLayout& settled);

}  // namespace lockstep
