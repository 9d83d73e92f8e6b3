// The lanes of a row on the host, and the way that one loop is compiled for each instruction set.
#pragma once

#include <cstdint>
#include <limits>

#include "lockstep/kernels/launcher.hpp"

namespace lockstep {

struct HostLanes {
  static void each(int count, auto body) {
#pragma omp simd
    for (int j = 0; j < count; ++j) body(j);
  }
  static float sum(int count, auto term) {
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int j = 0; j < count; ++j) total += term(j);
    return total;
  }
  static float max(int count, auto term) {
    float top = -std::numeric_limits<float>::infinity();
#pragma omp simd reduction(max : top)
    for (int j = 0; j < count; ++j) {
      const float value = term(j);
      top = value > top ? value : top;
    }
    return top;
  }
  static void sum_columns(int64_t first, int64_t end, int count, float* out, auto term) {
    each(count, [&](int j) { out[j] = 0; });
    for (int64_t row = first; row < end; ++row) each(count, [&](int j) { out[j] += term(row, j); });
  }
  static bool is_first() { return true; }
};

// `flatten` inlines all that the body calls into a function with that target. Compiling whole files
// with -mavx512f instead would let the linker pick their copy of a shared inline function.
[[gnu::flatten]] void run_baseline(const auto& body) { body(); }

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(const auto& body) { body(); }

[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma")]] void run_avx512(
    const auto& body) {
  body();
}
#endif

void run_with([[maybe_unused]] InstructionSet set, const auto& body) {
#ifdef __x86_64__
  if (set == InstructionSet::avx512) return run_avx512(body);
  if (set == InstructionSet::avx2) return run_avx2(body);
#endif
  run_baseline(body);
}

}  // namespace lockstep
