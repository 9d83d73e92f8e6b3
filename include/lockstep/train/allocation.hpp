// What Slurm or PBS says about the job that this process belongs to.
#pragma once

#include <chrono>
#include <optional>

namespace lockstep {

// Both may ask the scheduler's server, and then wait up to 10 s for it. So the root alone calls
// them, once, and shares the answer. Neither throws.

// When the scheduler will end the job. Absent outside a job, without a time limit, or if the
// scheduler does not answer.
std::optional<std::chrono::system_clock::time_point> allocation_end();

// Whether this job has run before: the scheduler restarted it, or lockstep-launch submitted it
// again.
bool was_requeued();

}  // namespace lockstep
