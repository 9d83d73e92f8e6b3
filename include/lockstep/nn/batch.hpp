// One micro-batch in host memory: sequences laid end to end, with no padding. It may be empty.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

inline constexpr int32_t no_label = -1;

struct Batch {
  std::vector<int64_t> example_ids;  // [sequences]: places in the split; they key the dropout
  std::vector<int32_t> offsets{0};   // [sequences + 1]: where each sequence begins
  std::vector<int32_t> tokens;       // [tokens]
  std::vector<int32_t> token_types;  // [tokens]
  // For span prediction [sequences, 2]: first and last token, counted from the sequence's start.
  // For a language model [tokens]: the token that each one should predict, or no_label.
  // For a classifier [sequences]: each one's class, or in regression the bits of its f32 value.
  // Empty when the split has no labels.
  std::vector<int32_t> labels;
  // For an encoder-decoder model, whose source is `tokens`: what the decoder reads, which is each
  // target shifted right behind the start token. `labels` then has one for each of these.
  std::vector<int32_t> target_offsets{0};  // [sequences + 1]
  std::vector<int32_t> target_tokens;
  // For images [sequences, patches, channels * patch * patch], normalized. `tokens` then holds a 0
  // for the class token and for each patch. A dry run leaves this empty.
  std::vector<float> pixels;

  int64_t sequences() const { return std::ssize(example_ids); }
  // A classifier's target side has one row for each sequence: the one that it is classified by.
  void target_each_sequence() {
    target_offsets.assign(1, 0);
    for (int32_t end = 1; end <= sequences(); ++end) target_offsets.push_back(end);
  }
};

}  // namespace lockstep
