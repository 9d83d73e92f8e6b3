// How a recurrent decoder's state h scores a source word's state m, as in Luong et al. (2015).
#pragma once

#include <cstdint>

namespace lockstep {

enum class AttentionScore : uint8_t {
  dot,      // h . m
  general,  // (W h) . m
  mlp,      // v . tanh(W h + b + U m)
};

}  // namespace lockstep
