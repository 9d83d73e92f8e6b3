// What a rank can learn of its launcher, and do about it, when MPI is of no use.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "lockstep/base/heartbeat.hpp"

namespace lockstep {

// The nearest ancestor that is mpirun or its daemon; a wrapper script may be in between.
std::optional<pid_t> find_open_mpi_launcher();

// From the environment; 0 without a launcher.
int rank_before_mpi();

// For a wait in which the ranks cannot ask each other. It outlasts the timeout a little, so that a
// rank that is frozen outside the wait speaks first, then rank 0, and only then all the others.
WaitingUnderDeadline await_ranks_unwatched(const char* what);

// "rank 1 on node7 is stopped (process 4711)", for a rank that was started on this host with this
// one; empty if there is none.
std::string find_stopped_neighbour();

// After an abort, Open MPI's launcher waits for a lost host until TCP gives up, which takes a
// quarter of an hour. This leaves a process that kills it if it is still there in five seconds.
void limit_launchers_wait();

}  // namespace lockstep
