// Who started this process, and whether MPI can join it to the others that were started with it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace lockstep {

enum class Starter : uint8_t { none, open_mpi, other_mpi, srun, torch };

struct LaunchFacts {
  Starter starter = Starter::none;
  int64_t processes = 1;
  bool has_pmix = false;       // The starter offers the interface that Open MPI needs.
  bool in_slurm_step = false;  // Also where the step runs mpirun's daemons, or a shell.

  bool needs_no_launcher() const {
    return processes == 1 && !has_pmix && starter != Starter::open_mpi;
  }
};

struct MpiLibrary {
  std::string version;     // "Open MPI v4.1.4"
  int open_mpi_major = 0;  // 0 for another MPI.
  // Whether Open MPI was built with Slurm's PMI-1 or PMI-2, or Cray's. This is slow to find out.
  std::function<bool()> has_slurm_pmi;
};

// From the environment.
LaunchFacts launch_facts();
// May be called before MPI starts.
MpiLibrary mpi_library();

// "srun with PMIx"
std::string describe(const LaunchFacts& launch);

// Each throws an InputError with the remedy. The first is for a launch that would die inside
// MPI_Init, and the second for one that left every process in a world of its own.
void check_before_mpi_init(const LaunchFacts& launch, const MpiLibrary& library);
void check_after_mpi_init(const LaunchFacts& launch, const MpiLibrary& library, int world_size);

}  // namespace lockstep
