// A build without CUDA has no GPU launcher.
#include "lockstep/base/error.hpp"
#include "lockstep/kernels/launcher.hpp"

namespace lockstep {

std::unique_ptr<Launcher> make_cuda_launcher(Stream& /*stream*/, bool /*tf32*/) {
  throw InputError("this build has no GPU kernels; build again with nvcc on the PATH");
}

}  // namespace lockstep
