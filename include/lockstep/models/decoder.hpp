// A language model as a search sees it: slots that each hold one growing sequence.
#pragma once

#include <cstdint>
#include <span>

namespace lockstep {

struct Continuation {
  int slot = 0;
  std::span<const int32_t> tokens;  // At least one.
  int64_t prompt_id = 0;            // Of the prompt that the sequence grew from.
  // What an encoder-decoder model's encoder reads. Only a slot's first continuation has it.
  std::span<const int32_t> source;
};

class Decoder {
 public:
  Decoder() = default;
  virtual ~Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  virtual int64_t vocabulary() const = 0;
  virtual int slots() const = 0;

  // Collective, so a rank with nothing left to do calls it with no continuations. Appends tokens to
  // rising slots, and gives the logits of what follows each: [continuations, vocabulary].
  virtual std::span<const float> step(std::span<const Continuation> continuations) = 0;
  // For each continuation of the last step, the position in its source that it attended to most.
  // Empty if the model has no single attention to the source.
  virtual std::span<const int32_t> attended() const { return {}; }
  // Collective. Whether `mine` is true on any rank.
  virtual bool on_any_rank(bool mine) = 0;

  virtual void clear(int slot) = 0;
  virtual void copy(int from, int to) = 0;
};

}  // namespace lockstep
