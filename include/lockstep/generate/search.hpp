// Greedy, beam and sampled decoding. Each prompt gets what transformers' generate gives it alone.
#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "lockstep/generate/options.hpp"
#include "lockstep/models/decoder.hpp"

namespace lockstep {

struct Prompt {
  int64_t id = 0;               // With the seed and the position, it keys the random numbers.
  std::vector<int32_t> tokens;  // At least one.
  // What an encoder-decoder model's encoder reads. `tokens` is then the decoder's start token, so
  // lengths count that and not the source, as in transformers.
  std::vector<int32_t> source;

  int64_t size() const { return std::ssize(tokens) + std::ssize(source); }
};

enum class Ending : uint8_t {
  eos,
  length,      // It was cut off.
  no_token,    // The options ban every token that could follow.
  not_finite,  // The model gave a logit that is infinite or not a number.
};

struct Generated {
  std::vector<int32_t> tokens;  // Without the prompt, and with the EOS token.
  Ending ending = Ending::length;
  // If the decoder tells: for each token, the position in the source that was attended to most.
  std::vector<int32_t> attended;
  // Only OpenNMT's search gives these: the log-probability over the length penalty, and the rest of
  // the n best.
  float score = 0;
  std::vector<Generated> runners_up;

  bool operator==(const Generated&) const = default;
};

struct SearchSettings {
  SearchOptions options;
  // The most tokens that a slot can hold. A sequence's last token is never put there.
  int64_t capacity = std::numeric_limits<int32_t>::max();
  std::function<void(int64_t)> on_progress;  // Is told how many prompts are done, if set.
  std::function<void()> before_step;         // Called on all ranks alike, if set. It may throw.
};

// Collective, and ranks may have any number of prompts, or none. Each prompt takes num_beams of the
// decoder's slots, and leaves them to the next prompt as soon as it is done.
std::vector<Generated> search(Decoder& decoder, std::span<const Prompt> prompts,
                              const SearchSettings& settings);

}  // namespace lockstep
