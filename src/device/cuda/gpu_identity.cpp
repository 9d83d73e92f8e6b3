#include <cuda_runtime_api.h>

#include <cstdlib>

#include "lockstep/device/cuda_calls.hpp"
#include "lockstep/device/stream.hpp"

namespace lockstep {

std::string gpu_identity(int ordinal) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, ordinal), "describe the GPU");
  std::string identity(properties.uuid.bytes, sizeof properties.uuid.bytes);
  // NCCL lets ranks share a GPU if this tells it that they are on different hosts, as tests do.
  if (const char* host = std::getenv("NCCL_HOSTID")) identity += host;
  return identity;
}

}  // namespace lockstep
