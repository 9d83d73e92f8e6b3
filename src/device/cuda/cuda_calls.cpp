#include "lockstep/device/cuda_calls.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <utility>

#include "lockstep/base/error.hpp"

namespace lockstep {

void check_cuda(int status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, or the next launch would be blamed.
  throw RunError("CUDA failed to {}: {}{}", action,
                 cudaGetErrorString(static_cast<cudaError_t>(status)),
                 status == cudaErrorNoKernelImageForDevice
                     ? "; build again on this node with -DCMAKE_CUDA_ARCHITECTURES=native"
                     : "");
}

GpuLibrary::GpuLibrary(std::string file, const std::string& folder)
    : file_(std::move(file)), handle_(nullptr, dlclose) {
  // These libraries start threads and register exit handlers, so their code must stay mapped.
  constexpr int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
  handle_.reset(dlopen(file_.c_str(), flags));
  if (handle_) return;
  const std::string cause = dlerror();
  if (!folder.empty()) handle_.reset(dlopen((folder + "/" + file_).c_str(), flags));
  if (!handle_) {
    throw InputError("cannot load {} ({}); add its folder to LD_LIBRARY_PATH, or pass --use_cpu",
                     file_, cause);
  }
}

void* GpuLibrary::address_of(const char* name) const {
  void* const address = dlsym(handle_.get(), name);
  if (address == nullptr) throw InputError("{} is too old: it lacks {}", file_, name);
  return address;
}

}  // namespace lockstep
