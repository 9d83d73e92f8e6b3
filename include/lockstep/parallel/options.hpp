// How the work and the model's state are laid out over the ranks.
#pragma once

#include <cstdint>

namespace lockstep {

struct ParallelOptions {
  int64_t zero_stage = 0;
};

}  // namespace lockstep
