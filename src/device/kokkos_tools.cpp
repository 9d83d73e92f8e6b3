#include "lockstep/device/kokkos_tools.hpp"

#include <Kokkos_Core.hpp>
#include <array>

namespace lockstep {
namespace {

namespace tools = Kokkos::Profiling;

bool is_watched(const Tensor& memory) {
  return tools::profileLibraryLoaded() && memory.space != Space::dry;
}

tools::SpaceHandle handle_of(const Tensor& memory) {
  return tools::make_space_handle(memory.space == Space::cuda ? "Cuda" : "Host");
}

}  // namespace

// Arguments are the one way to give settings that Kokkos 3 to 5 share.
KokkosRuntime::KokkosRuntime(int threads) {
  std::string program = "lockstep";
  std::string flag = (KOKKOS_VERSION < 30700 ? "--kokkos-threads=" : "--kokkos-num-threads=") +
                     std::to_string(threads);
  std::string quiet = "--kokkos-disable-warnings";
  std::array<char*, 4> words{program.data(), flag.data(), quiet.data(), nullptr};
  int count = 3;
  Kokkos::initialize(count, words.data());
}

KokkosRuntime::~KokkosRuntime() { Kokkos::finalize(); }

LabelledKernel::LabelledKernel(const char* label) {
  if (tools::profileLibraryLoaded()) tools::beginParallelFor(label, 0, &id_);
}

LabelledKernel::~LabelledKernel() {
  if (tools::profileLibraryLoaded()) tools::endParallelFor(id_);
}

void announce_allocation(const std::string& label, const Tensor& memory) {
  if (is_watched(memory))
    tools::allocateData(handle_of(memory), label, memory.data, memory.bytes());
}

void announce_release(const std::string& label, const Tensor& memory) {
  if (is_watched(memory)) {
    tools::deallocateData(handle_of(memory), label, memory.data, memory.bytes());
  }
}

}  // namespace lockstep
