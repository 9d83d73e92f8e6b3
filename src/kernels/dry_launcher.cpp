#include "lockstep/base/heartbeat.hpp"
#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/launcher.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {

void DryLauncher::multiply(const Product& product) {
  flops_ += product.flops();
  heartbeat();
}

void DryLauncher::attend(const Attention& attention) { flops_ += attention.flops(); }

void DryLauncher::attend_backward(const Attention& attention,
                                  const AttentionGradients& /*gradients*/) {
  flops_ +=
      2 * attention.flops();  // As StepMeter counts: without the scores that are computed again.
}

}  // namespace lockstep
