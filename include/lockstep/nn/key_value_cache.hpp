// The keys and values that a decoder's attention has seen, for sequences that grow side by side.
#pragma once

#include <span>
#include <vector>

#include "lockstep/device/buffer.hpp"
#include "lockstep/nn/side.hpp"

namespace lockstep {

// What one token leaves in the cache: in each layer, `width` keys and as many values.
struct CacheShape {
  int64_t layers = 0;
  int64_t width = 0;
  bool has_source = false;  // An encoder-decoder model: a source's tokens leave as much.
  // A recurrent decoder's tokens leave nothing. Each slot has this many values of state instead.
  int64_t state = 0;

  int64_t values_a_token() const { return layers * 2 * width; }
  // Of a slot, without its source.
  int64_t values_for(int64_t tokens) const { return state > 0 ? state : tokens * values_a_token(); }
};

class KeyValueCache {
 public:
  // Each of the `slots` holds one sequence of up to `capacity` tokens, and if the shape has a
  // source, one of up to `source_capacity`. That comes with the slot's first pass, and is empty in
  // the rest.
  KeyValueCache(Stream& stream, DType dtype, CacheShape shape, int slots, int64_t capacity,
                int64_t source_capacity = 0);

  // Before a pass: sequence i of its batch continues slots[i]. The slots must rise.
  void select(std::span<const int> slots);
  // After the pass: counts the batch's tokens in.
  void advance(const Batch& batch);

  int64_t length(int slot) const;
  void clear(int slot);
  // A source that `to` holds already is not copied again.
  void copy(int from, int to);

  // The rest is for a pass and its ops. Attention takes sequences that lie end to end, so the room
  // before each selected slot is given to it as a sequence with no queries.
  struct Layout {
    std::vector<int32_t> query_offsets;   // [2 * sequences + 1]
    std::vector<int32_t> key_offsets;     // [2 * sequences + 1]
    std::vector<int32_t> rows;            // [tokens]: where each one's key and value go
    std::vector<int32_t> last_tokens;     // [sequences]
    std::vector<int32_t> source_offsets;  // These two are for the sources, like those of the keys.
    std::vector<int32_t> source_rows;
  };
  // Valid until the next call.
  const Layout& lay_out(const Batch& batch);
  int64_t selected_length(int64_t sequence) const { return lengths_[selected_[sequence]]; }
  // [slots * capacity, 2 * width]: a token's keys, then its values. `dtype` is the model's.
  Tensor layer(int index, DType dtype) const;
  Tensor source_layer(int index, DType dtype) const;
  std::span<const int> selected() const { return selected_; }
  // [slots, state] of a recurrent decoder; zeros in a slot that is clear.
  Tensor states(DType dtype) const;
  // [selected slots], i32, that a recurrent decoder writes: see Decoder::attended().
  Tensor attended() const;
  Side growing_side() const { return shape_.has_source ? Side::target : Side::source; }

 private:
  struct Source {
    int64_t length = 0;
    int64_t serial = 0;  // Equal in slots that hold copies of one source.
  };

  void check_fit(const Batch& batch) const;
  void check_source(int slot, int64_t given) const;
  void lay_out_sources(const Batch& batch);
  void check_type(const Buffer& memory, DType dtype) const;
  Tensor state_of(int slot) const;
  Tensor layer_of(const Buffer& memory, int64_t capacity, int index, DType dtype) const;
  void copy_rows(const Buffer& memory, int64_t capacity, int64_t count, int from, int to);

  Stream* stream_;
  CacheShape shape_;
  int64_t capacity_;
  int64_t source_capacity_;
  Buffer memory_;
  Buffer source_memory_;
  Buffer attended_;
  std::vector<int64_t> lengths_;
  std::vector<Source> sources_;
  int64_t sources_seen_ = 0;
  std::vector<int> selected_;
  Layout layout_;
};

}  // namespace lockstep
