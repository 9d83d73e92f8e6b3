#include "mpi_progress.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "lockstep/base/progress.hpp"

namespace lockstep {

void let_mpi_progress(const Communicator& ranks) {
  int found = 0;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, ranks.handle().comm, &found, MPI_STATUS_IGNORE),
            "MPI_Iprobe");
}

void wait_patiently(MPI_Request& request) {
  constexpr double spin_seconds = 500e-6;
  constexpr double longest_sleep = 2e-3;
  const Stopwatch clock;
  while (true) {
    int done = 0;
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) return;
    if (const double waited = clock.seconds(); waited > spin_seconds) {
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::min(waited / 16, longest_sleep)));
    }
  }
}

}  // namespace lockstep
