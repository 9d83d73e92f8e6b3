// Gives each rank its share of a node's cores.
#pragma once

#include <string>
#include <vector>

#include "lockstep/comm/communicator.hpp"

namespace lockstep {

struct ThreadShare {
  int threads = 1;
  std::string reason;  // For the start-up summary: "2 cores shared by 2 ranks".
};

// Collective over the ranks of one node. Sets OpenMP's thread count, and returns it. `requested`
// above 0 wins, then OMP_NUM_THREADS.
ThreadShare claim_threads(const Communicator& node, int requested);

// The system's numbers for the CPUs that this process may run on, rising.
std::vector<int> allowed_cpus();

}  // namespace lockstep
