#include "host_threads.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/device/kokkos_tools.hpp"

namespace lockstep {

void run_openmp_tasks(const char* label, int64_t count, TaskRef task) {
  const LabelledKernel labelled(label);
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int64_t index = 0; index < count; ++index) {
    task(index);
    heartbeat();
  }
}

}  // namespace lockstep
