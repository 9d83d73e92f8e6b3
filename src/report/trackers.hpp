// What TensorBoard's and W&B's files have in common.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lockstep/text/utf8.hpp"

namespace lockstep {

// As Trainer names it: eval_f1 is eval/f1, and loss is train/loss.
inline std::string tracker_name(std::string_view metric) {
  for (const std::string_view split : {"eval_", "test_", "predict_"}) {
    if (!metric.starts_with(split)) continue;
    return (split == "eval_" ? "eval/" : "test/") + mended_utf8(metric.substr(split.size()));
  }
  return "train/" + mended_utf8(metric);
}

template <class Unsigned>
void append_little_endian(Unsigned value, std::string& bytes) {
  for (size_t at = 0; at < sizeof value; ++at) bytes += static_cast<char>(value >> (8 * at));
}

}  // namespace lockstep
