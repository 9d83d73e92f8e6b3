// Runs the kernel functors on the host.
#include "host_kernels.hpp"

#include <algorithm>

#include "host_lanes.hpp"
#include "lockstep/kernels/kernel.hpp"

namespace lockstep {
namespace {

constexpr int64_t rows_a_task = 16;
constexpr int64_t elements_a_task = 1 << 14;

template <class K>
void run(HostTarget target, const K& shared) {
  int64_t total = 0;
  if constexpr (RowKernel<K>) {
    total = shared.rows;
  } else {
    total = shared.count;
  }
  constexpr int64_t step = RowKernel<K> ? rows_a_task : elements_a_task;
  target.run_tasks(K::label, ceil_div(total, step), [&](int64_t task) {
    run_with(target.set, [&] {
      const K kernel = shared;  // A copy that no store can alias stays in registers.
      const int64_t first = task * step;
      const int64_t end = std::min(total, first + step);
      if constexpr (RowKernel<K>) {
        for (int64_t row = first; row < end; ++row) kernel(row, HostLanes{});
      } else {
        HostLanes::each(static_cast<int>(end - first), [&](int j) { kernel(first + j); });
      }
    });
  });
}

}  // namespace

void host_launch(HostTarget target, const Kernel& kernel) {
  std::visit([&](const auto& functor) { run(target, functor); }, kernel.functor);
}

}  // namespace lockstep
