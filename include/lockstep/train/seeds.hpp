// The independent random keys of a run. Changing one would change how saved runs resume.
#pragma once

#include "lockstep/base/random.hpp"
#include "lockstep/config/train_options.hpp"

namespace lockstep {

inline RandomKey weight_key(const TrainOptions& options) {
  return RandomKey(options.seed).child(0);
}

inline RandomKey order_key(const TrainOptions& options) {
  return RandomKey(options.data_seed.value_or(options.seed)).child(1);
}

inline RandomKey augmentation_key(const TrainOptions& options) {
  return RandomKey(options.seed).child(3);
}

inline RandomKey dropout_key(const TrainOptions& options, int64_t step) {
  return RandomKey(options.seed).child(2).child(step);
}

}  // namespace lockstep
