#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <nccl.h>

#include "../libraries.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/device/cuda_calls.hpp"

namespace lockstep {
namespace {

// A job of one rank works without NCCL, and a larger one has failed before this.
std::string nccl_version() {
  try {
    const GpuLibrary library("libnccl.so.2", LOCKSTEP_NCCL_FOLDER);
    int version = 0;
    GpuLibrary::Entry<decltype(ncclGetVersion)>(library, "ncclGetVersion")(&version);
    return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  } catch (const Error&) {
    return "no version of NCCL";
  }
}

}  // namespace

std::string gpu_library_versions() {
  int driver = 0;
  check_cuda(cudaDriverGetVersion(&driver), "tell the driver's version");
  return fmt::format("CUDA {}.{} on a driver for {}.{}, {}", CUDART_VERSION / 1000,
                     CUDART_VERSION % 1000 / 10, driver / 1000, driver % 1000 / 10, nccl_version());
}

}  // namespace lockstep
