#include <Kokkos_Core.hpp>
#include <string_view>

#include "host_threads.hpp"
#include "lockstep/base/heartbeat.hpp"

namespace lockstep {

using HostSpace = Kokkos::DefaultHostExecutionSpace;

void run_kokkos_tasks(const char* label, int64_t count, TaskRef task) {
  using Policy =
      Kokkos::RangePolicy<HostSpace, Kokkos::Schedule<Kokkos::Dynamic>, Kokkos::IndexType<int64_t>>;
  Kokkos::parallel_for(label, Policy(0, count), [task](int64_t index) {
    task(index);
    heartbeat();
  });
  HostSpace().fence();
}

bool kokkos_is_parallel() {
  return Kokkos::is_initialized() && std::string_view(HostSpace::name()) == "OpenMP";
}

}  // namespace lockstep
