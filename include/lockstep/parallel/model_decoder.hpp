// A language model and its key-value cache, as the Decoder that a search drives.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "lockstep/models/decoder.hpp"
#include "lockstep/parallel/executor.hpp"

namespace lockstep {

struct DecoderSize {
  int slots = 0;
  int64_t capacity = 0;  // Tokens in a slot.
  // The longest continuations that one step is given together. Any others have one token.
  std::vector<int64_t> prompt_lengths;
  // For an encoder-decoder model, the sources that come with those. None is longer than all of
  // them.
  std::vector<int64_t> source_lengths;

  int64_t source_capacity() const {
    return source_lengths.empty() ? 0 : std::ranges::max(source_lengths);
  }
};

// What an executor needs for the largest step of such a decoder, once the model has its state.
Capacity decoding_capacity(const Model& model, DType dtype, const DecoderSize& size,
                           const PipelineStage& stage = {});
int64_t cache_bytes(const Model& model, DType dtype, const DecoderSize& size,
                    const PipelineStage& stage = {});
// The most that a step's logits take in the host's memory, on their way to the search.
int64_t host_logits_bytes(const Model& model, DType dtype, const DecoderSize& size,
                          const PipelineStage& stage);

class ModelDecoder final : public Decoder {
 public:
  // `dtype` is the one that the model computes in.
  ModelDecoder(const Model& model, Executor& executor, const Worker& worker, DType dtype,
               const DecoderSize& size);

  int64_t vocabulary() const override { return vocabulary_; }
  int slots() const override { return slots_; }
  std::span<const float> step(std::span<const Continuation> continuations) override;
  // Empty in a pipeline, where only one stage knows.
  std::span<const int32_t> attended() const override { return attended_; }
  bool on_any_rank(bool mine) override;
  void clear(int slot) override { cache_.clear(slot); }
  void copy(int from, int to) override { cache_.copy(from, to); }

 private:
  Executor& executor_;
  const Communicator& ranks_;
  int64_t vocabulary_;
  int slots_;
  KeyValueCache cache_;
  std::vector<float> logits_;
  std::vector<int32_t> attended_;
};

}  // namespace lockstep
