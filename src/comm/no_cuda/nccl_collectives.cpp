// A build without CUDA has no NCCL.
#include "lockstep/comm/collectives.hpp"

namespace lockstep {

std::unique_ptr<Collectives> make_nccl_collectives(const Communicator& /*ranks*/,
                                                   Stream& /*stream*/) {
  throw InputError("this build has no GPU support; build again with nvcc on the PATH");
}

}  // namespace lockstep
