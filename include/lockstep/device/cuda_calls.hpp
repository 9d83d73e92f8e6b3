// Calls into NVIDIA's libraries, for the sources in each part's cuda folder.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace lockstep {

// Throws a RunError, "CUDA failed to ACTION: cause", unless the cudaError_t is cudaSuccess.
void check_cuda(int status, std::string_view action);

// A library that is loaded only when a GPU is used, so that nodes without one need not have it.
class GpuLibrary {
 public:
  // Looks where the system's loader does, then in `folder`.
  GpuLibrary(std::string file, const std::string& folder);

  // One of its functions, called like the declaration that gives it its type.
  template <class Function>
  class Entry {
   public:
    Entry(const GpuLibrary& library, const char* name)
        : function_(reinterpret_cast<Function*>(library.address_of(name))) {}
    auto operator()(auto... arguments) const { return function_(arguments...); }

   private:
    Function* function_;
  };

 private:
  void* address_of(const char* name) const;

  std::string file_;
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace lockstep
