#include "lockstep/train/gpu_choice.hpp"

#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {

void check_one_gpu_each(std::span<const std::string> identities) {
  const std::set<std::string> gpus(identities.begin(), identities.end());
  if (gpus.contains("")) {
    throw InputError(
        "a rank sees no GPU; check the driver and CUDA_VISIBLE_DEVICES, and that this build has "
        "CUDA, or pass --use_cpu");
  }
  if (gpus.size() < identities.size()) {
    throw InputError(
        "{0} ranks on one node share {1}; start one rank for each GPU "
        "(mpirun --map-by ppr:{2}:node, or srun --ntasks-per-node={2}), or pass --use_cpu",
        identities.size(), counted(std::ssize(gpus), "GPU"), gpus.size());
  }
}

}  // namespace lockstep
