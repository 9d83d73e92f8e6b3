// Spreads independent tasks over the host's threads, through OpenMP or Kokkos.
#pragma once

#include <cstdint>

#include "lockstep/kernels/launcher.hpp"

namespace lockstep {

// A reference to a callable. Unlike std::function, it never allocates.
class TaskRef {
 public:
  template <class Body>
  explicit TaskRef(const Body& body)
      : body_(&body),
        call_([](const void* erased, int64_t task) { (*static_cast<const Body*>(erased))(task); }) {
  }
  void operator()(int64_t task) const { call_(body_, task); }

 private:
  const void* body_;
  void (*call_)(const void*, int64_t);
};

void run_openmp_tasks(const char* label, int64_t count, TaskRef task);
void run_kokkos_tasks(const char* label, int64_t count, TaskRef task);

// Whether Kokkos is running, on OpenMP. Only then can it share its threads with oneDNN.
bool kokkos_is_parallel();

struct HostTarget {
  InstructionSet set;
  HostLoops loops;

  void run_tasks(const char* label, int64_t count, const auto& task) const {
    (loops == HostLoops::kokkos ? run_kokkos_tasks : run_openmp_tasks)(label, count, TaskRef(task));
  }
};

}  // namespace lockstep
