// Ways for a rank to wait that keep MPI moving.
#pragma once

#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {

// MPI may move a message only while its sender is inside MPI, and the rank that this one waits for
// may still be waiting for such a message.
void let_mpi_progress(const Communicator& ranks);

// A blocking call spins, and takes a core from the rank that it waits for. This spins only for as
// long as ranks that arrive together need, then sleeps for a small part of the time waited so far.
void wait_patiently(MPI_Request& request);

}  // namespace lockstep
