// A loop over the rank's threads whose body may throw.
#pragma once

#include <cstdint>
#include <exception>

namespace lockstep {

// Throws what the lowest failing index threw, so the message does not depend on the threads.
template <class Body>
void for_each_in_parallel(int64_t count, const Body& body, int chunk = 16) {
  int64_t failed_at = count;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic, chunk)
  for (int64_t i = 0; i < count; ++i) {
    try {
      body(i);
    } catch (...) {
#pragma omp critical(lockstep_first_failure)
      if (i < failed_at) {
        failed_at = i;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lockstep
