// The speed of a run's steps, as a sentence, as profile.json, and as a table.
#pragma once

#include "lockstep/base/json_fwd.hpp"
#include "step_meter.hpp"

namespace lockstep {

std::string describe_speed(const StepTotals& all_ranks);

// Its list "ranks" is left empty.
Json profile_of_run(const StepTotals& all_ranks);
Json profile_of_rank(const StepTotals& totals, const OpTimes& times);

void print_profile(Log& log, const Json& profile);

}  // namespace lockstep
