// The MPI side of a Communicator, for the sources that call MPI themselves. No header includes it.
#pragma once

#include <mpi.h>

#include <string>
#include <string_view>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/comm/communicator.hpp"

namespace lockstep {

struct Communicator::Handle {
  MPI_Comm comm = MPI_COMM_NULL;
  RankSet members = {};  // In the world's numbers, for a Waiting.
};

// MPI's words for an error code.
std::string mpi_message(int code);

// Throws a RunError that names `call`, unless `code` is MPI_SUCCESS.
void check_mpi(int code, std::string_view call);

}  // namespace lockstep
