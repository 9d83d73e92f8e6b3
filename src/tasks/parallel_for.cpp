#include "parallel_for.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace lockstep {

void for_each_in_parallel(int64_t count, const std::function<void(int64_t)>& body, int chunk,
                          int64_t threads) {
  const auto team = static_cast<int>(threads > 0 ? std::min<int64_t>(threads, omp_get_num_procs())
                                                 : omp_get_max_threads());
  int64_t failed_at = count;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic, chunk) num_threads(team) if (count > 1)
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
