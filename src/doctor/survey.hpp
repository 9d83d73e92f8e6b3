// Collects the doctor's facts from the system, the scheduler and the ranks.
#pragma once

#include "lockstep/base/log.hpp"
#include "lockstep/doctor/findings.hpp"
#include "lockstep/parallel/worker.hpp"

namespace lockstep {

// For the root. Also logs the launch and the allocation.
JobFacts survey_job(Log& log);

// Collective. Every rank's facts on the root; elsewhere empty.
std::vector<RankFacts> survey_ranks(const Worker& worker);

}  // namespace lockstep
