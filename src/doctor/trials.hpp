// Tries what training will do: an all-reduce on the device, and a collective write.
#pragma once

#include "lockstep/base/files.hpp"
#include "lockstep/base/log.hpp"
#include "lockstep/doctor/findings.hpp"
#include "lockstep/parallel/worker.hpp"

namespace lockstep {

// Both are collective and log their speeds. Only the root's findings are complete.
void try_all_reduce(const Worker& worker, int64_t bytes, Log& log, Findings& findings);
// Works in a hidden folder inside `output_dir`, or in its nearest parent that exists.
void try_output_folder(const Worker& worker, const fs::path& output_dir, int64_t bytes_a_rank,
                       Log& log, Findings& findings);

// Collective. Returns when all ranks have come.
inline void wait_for_all(const Communicator& ranks) {
  double nothing = 0;
  ranks.sum({&nothing, 1});
}

}  // namespace lockstep
