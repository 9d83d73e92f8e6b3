// One micro-batch on its way through the model: its data on the device, and what to do with it.
#pragma once

#include <span>
#include <vector>

#include "lockstep/base/random.hpp"
#include "lockstep/device/arena.hpp"
#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/launcher.hpp"
#include "lockstep/nn/side.hpp"

namespace lockstep {

class KeyValueCache;

struct PassSettings {
  bool training = false;  // Turns dropout and the tape on.
  RandomKey key;          // Of the seed and the step.
  float loss_weight = 1;  // 1 / the targets of the global batch.
  Tensor losses;          // [sequences], f32: receives each sequence's summed loss.
  // If set, the batch continues the cache's selected sequences, and a language model's output is
  // [sequences, vocabulary] in f32: the logits after each sequence's last token.
  KeyValueCache* cache = nullptr;
  float label_smoothing = 0;  // Of a loss over the vocabulary, as Trainer's LabelSmoother does it.
  // If set, it is like `losses`, and a loss over the vocabulary counts in it the labels that are
  // their token's likeliest.
  Tensor correct;
};

// A KeyValueCache::Layout where kernels can read it.
struct CachedSequences {
  Sequences queries;
  Sequences keys;
  const int32_t* rows = nullptr;
  const int32_t* last_tokens = nullptr;
  Sequences sources;
  const int32_t* source_rows = nullptr;
};

class Pass {
 public:
  Pass(Launcher& launcher, Arena& arena) : launcher_(launcher), arena_(arena) {}

  // Copies what every unit needs into the arena. The batch must outlive the pass's work.
  void begin(const Batch& batch, const PassSettings& settings);

  Launcher& launcher() const { return launcher_; }
  Arena& arena() const { return arena_; }
  const Batch& batch() const { return *batch_; }
  const PassSettings& settings() const { return settings_; }
  const Sequences& sequences(Side side = Side::source) const { return tokens(side).sequences; }
  // [tokens], on the device: each one's place in its sequence, counting what is cached of that.
  const int32_t* positions(Side side = Side::source) const { return tokens(side).positions; }
  bool continues_cache(Side side) const;
  const CachedSequences& cached() const { return cached_; }
  // Whether ops keep what their backward needs. It is on when training, except for a unit that
  // will be recomputed or has no backward; dropout is the same either way.
  bool recording() const { return recording_; }
  void set_recording(bool on) { recording_ = on && settings_.training; }
  // Has no effect unless training.
  Dropout dropout(float probability, RandomKey site, Side side = Side::source) const;

  // A copy on the device, in the arena.
  const int32_t* upload(std::span<const int32_t> values) const;
  // Reused host memory with a value for each token: for a model to make ids in, and for an op to
  // sort them in.
  std::span<int32_t> id_scratch(Side side = Side::source) { return one_each(id_scratch_, side); }
  std::span<int32_t> order_scratch(Side side = Side::source) {
    return one_each(order_scratch_, side);
  }

 private:
  // What kernels need to know of one side's tokens.
  struct Tokens {
    Sequences sequences;
    const int32_t* examples = nullptr;
    const int32_t* positions = nullptr;
  };

  void lay_out_cache();
  Tokens describe(Side side);
  const Tokens& tokens(Side side) const;
  std::span<int32_t> one_each(std::span<int32_t> scratch, Side side) const {
    return scratch.first(offsets_of(*batch_, side).back());
  }

  Launcher& launcher_;
  Arena& arena_;
  const Batch* batch_ = nullptr;
  PassSettings settings_;
  bool recording_ = false;
  Tokens source_;
  Tokens target_;
  CachedSequences cached_;
  std::vector<int32_t> id_scratch_;
  std::vector<int32_t> order_scratch_;
};

}  // namespace lockstep
