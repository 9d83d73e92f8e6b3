// One micro-batch in host memory: sequences laid end to end, with no padding. It may be empty.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

struct Batch {
  std::vector<int64_t> example_ids;  // [sequences]: places in the split; they key the dropout
  std::vector<int32_t> offsets{0};   // [sequences + 1]: where each sequence begins
  std::vector<int32_t> tokens;       // [tokens]
  std::vector<int32_t> token_types;  // [tokens]
  // For span prediction [sequences, 2]: first and last token, counted from the sequence's start.
  // Empty when the split has no labels.
  std::vector<int32_t> labels;

  int64_t sequences() const { return std::ssize(example_ids); }
};

}  // namespace lockstep
