// Starts Kokkos, and tells Kokkos Tools about work and memory that do not pass through Kokkos.
#pragma once

#include <cstdint>
#include <string>

#include "lockstep/device/tensor.hpp"

namespace lockstep {

// Kokkos runs while this lives. A process can have one, once.
class KokkosRuntime {
 public:
  explicit KokkosRuntime(int threads);
  ~KokkosRuntime();
  KokkosRuntime(const KokkosRuntime&) = delete;
  KokkosRuntime& operator=(const KokkosRuntime&) = delete;
};

// Shows its lifetime as one kernel. Costs a branch when no tool is loaded.
class LabelledKernel {
 public:
  explicit LabelledKernel(const char* label);
  ~LabelledKernel();
  LabelledKernel(const LabelledKernel&) = delete;
  LabelledKernel& operator=(const LabelledKernel&) = delete;

 private:
  uint64_t id_ = 0;
};

void announce_allocation(const std::string& label, const Tensor& memory);
void announce_release(const std::string& label, const Tensor& memory);

}  // namespace lockstep
