// The first thing that ranks do in any collective of a Communicator: see that all are in that one.
#pragma once

#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {

enum class Collective : uint8_t { agreement, sum, gather, all_gather, broadcast, split };

// MPI would pair one kind of collective with another, and give each nonsense or hang. If the kinds
// differ, the first rank of those in the minority throws, and the others wait for it to end the
// job. While a Meeting lives, the watchdog knows what the rank waits for.
class Meeting {
 public:
  Meeting(const Communicator& ranks, Collective kind, int64_t value = 0);
  // The largest of the ranks' values.
  int64_t largest() const { return largest_; }

 private:
  Waiting waiting_;
  int64_t largest_;
};

// A set that holds these ranks of the world.
RankSet members_of(MPI_Comm comm);

}  // namespace lockstep
