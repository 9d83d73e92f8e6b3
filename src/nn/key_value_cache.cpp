#include "lockstep/nn/key_value_cache.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <stdexcept>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

int64_t count_rows(int slots, int64_t capacity) {
  constexpr int64_t most = std::numeric_limits<int32_t>::max();
  if (slots > 0 && capacity > most / slots) {
    throw InputError(
        "a key-value cache of {} sequences of {} tokens is too large: the most is {} tokens", slots,
        capacity, most);
  }
  return slots * capacity;
}

int64_t count_values(CacheShape shape, int slots, int64_t capacity) {
  return count_rows(slots, capacity) * shape.values_a_token();
}

// Appends the bounds of a slot that begins at row `first`, and the rows of the tokens that it
// gains.
void place(int64_t first, int64_t held, int32_t added, std::vector<int32_t>& offsets,
           std::vector<int32_t>& rows) {
  auto end = static_cast<int32_t>(first + held);
  for (int32_t token = 0; token < added; ++token) rows.push_back(end++);
  offsets.insert(offsets.end(), {static_cast<int32_t>(first), end});
}

}  // namespace

KeyValueCache::KeyValueCache(Stream& stream, DType dtype, CacheShape shape, int slots,
                             int64_t capacity, int64_t source_capacity)
    : stream_(&stream),
      shape_(shape),
      capacity_(capacity),
      source_capacity_(shape.has_source ? source_capacity : 0),
      memory_(stream, dtype,
              shape.state > 0 ? slots * shape.state : count_values(shape, slots, capacity),
              "key-value cache"),
      source_memory_(stream, dtype, count_values(shape, slots, source_capacity_),
                     "key-value cache of the sources"),
      attended_(stream, DType::i32, shape.state > 0 ? slots : 0, "attended positions"),
      lengths_(slots),
      sources_(slots) {}

void KeyValueCache::select(std::span<const int> slots) {
  if (std::ranges::adjacent_find(slots, std::greater_equal()) != slots.end() ||
      (!slots.empty() && (slots.front() < 0 || slots.back() >= std::ssize(lengths_)))) {
    throw std::logic_error("the selected slots of a key-value cache must exist and rise");
  }
  selected_.assign(slots.begin(), slots.end());
}

void KeyValueCache::check_fit(const Batch& batch) const {
  const std::vector<int32_t>& offsets = offsets_of(batch, growing_side());
  if (batch.sequences() != std::ssize(selected_) || offsets.size() != selected_.size() + 1) {
    throw std::logic_error("a batch needs one selected slot of the cache for each sequence");
  }
  for (size_t i = 0; i < selected_.size(); ++i) {
    const int64_t added = offsets[i + 1] - offsets[i];
    if (added < 1 || lengths_[selected_[i]] + added > capacity_) {
      throw RunError("cannot add {} tokens to a cached sequence that has {} of at most {}", added,
                     lengths_[selected_[i]], capacity_);
    }
    if (shape_.has_source) check_source(selected_[i], batch.offsets[i + 1] - batch.offsets[i]);
  }
}

void KeyValueCache::check_source(int slot, int64_t given) const {
  if ((lengths_[slot] == 0) != (given > 0)) {
    throw std::logic_error(
        "a cached sequence takes its source with its first tokens, and only then");
  }
  if (given > source_capacity_) {
    throw RunError("cannot cache a source of {} tokens: the most is {}", given, source_capacity_);
  }
}

const KeyValueCache::Layout& KeyValueCache::lay_out(const Batch& batch) {
  check_fit(batch);
  const std::vector<int32_t>& offsets = offsets_of(batch, growing_side());
  layout_.query_offsets.assign(1, 0);
  layout_.key_offsets.assign(1, 0);
  layout_.rows.clear();
  layout_.last_tokens.clear();
  for (size_t i = 0; i < selected_.size(); ++i) {
    place(selected_[i] * capacity_, lengths_[selected_[i]], offsets[i + 1] - offsets[i],
          layout_.key_offsets, layout_.rows);
    layout_.query_offsets.insert(layout_.query_offsets.end(), {offsets[i], offsets[i + 1]});
    layout_.last_tokens.push_back(offsets[i + 1] - 1);
  }
  if (shape_.has_source) lay_out_sources(batch);
  return layout_;
}

void KeyValueCache::lay_out_sources(const Batch& batch) {
  layout_.source_offsets.assign(1, 0);
  layout_.source_rows.clear();
  for (size_t i = 0; i < selected_.size(); ++i) {
    place(selected_[i] * source_capacity_, sources_[selected_[i]].length,
          batch.offsets[i + 1] - batch.offsets[i], layout_.source_offsets, layout_.source_rows);
  }
}

void KeyValueCache::advance(const Batch& batch) {
  check_fit(batch);
  const std::vector<int32_t>& offsets = offsets_of(batch, growing_side());
  for (size_t i = 0; i < selected_.size(); ++i) {
    const int slot = selected_[i];
    if (shape_.has_source && lengths_[slot] == 0) {
      sources_[slot] = {batch.offsets[i + 1] - batch.offsets[i], ++sources_seen_};
    }
    lengths_[slot] += offsets[i + 1] - offsets[i];
  }
}

int64_t KeyValueCache::length(int slot) const { return lengths_.at(slot); }

void KeyValueCache::clear(int slot) {
  lengths_.at(slot) = 0;
  sources_[slot] = {};
  if (shape_.state > 0) stream_->zero(state_of(slot));
}

void KeyValueCache::copy(int from, int to) {
  if (from == to) return;
  lengths_.at(to) = lengths_.at(from);
  if (shape_.state > 0) {
    stream_->copy(state_of(from), state_of(to));
  } else {
    copy_rows(memory_, capacity_, lengths_[from], from, to);
  }
  if (sources_[to].serial == sources_[from].serial) return;
  sources_[to] = sources_[from];
  copy_rows(source_memory_, source_capacity_, sources_[from].length, from, to);
}

void KeyValueCache::copy_rows(const Buffer& memory, int64_t capacity, int64_t count, int from,
                              int to) {
  const int64_t cols = 2 * shape_.width;
  const Range filled{0, count * cols};
  for (int index = 0; index < shape_.layers; ++index) {
    const Tensor held = layer_of(memory, capacity, index, memory.tensor().dtype);
    stream_->copy(held.slice(filled.shifted(from * capacity * cols)),
                  held.slice(filled.shifted(to * capacity * cols)));
  }
}

Tensor KeyValueCache::layer(int index, DType dtype) const {
  return layer_of(memory_, capacity_, index, dtype);
}

Tensor KeyValueCache::source_layer(int index, DType dtype) const {
  return layer_of(source_memory_, source_capacity_, index, dtype);
}

Tensor KeyValueCache::states(DType dtype) const {
  check_type(memory_, dtype);
  return memory_.tensor().shaped(std::ssize(lengths_), shape_.state);
}

Tensor KeyValueCache::state_of(int slot) const {
  return memory_.tensor().slice(Range{0, shape_.state}.shifted(slot * shape_.state));
}

Tensor KeyValueCache::attended() const {
  return attended_.tensor().slice({0, shape_.state > 0 ? std::ssize(selected_) : 0});
}

void KeyValueCache::check_type(const Buffer& memory, DType dtype) const {
  if (dtype != memory.tensor().dtype && memory.tensor().space != Space::dry) {
    throw std::logic_error("the key-value cache was made for another element type");
  }
}

Tensor KeyValueCache::layer_of(const Buffer& memory, int64_t capacity, int index,
                               DType dtype) const {
  const Tensor& all = memory.tensor();
  check_type(memory, dtype);
  if (shape_.layers == 0) throw std::logic_error("the key-value cache was made for no layers");
  // A pipeline stage's layers are consecutive, so each has a place of its own wherever they begin.
  const int64_t position = index % shape_.layers;
  const int64_t rows = std::ssize(lengths_) * capacity;
  const int64_t cols = 2 * shape_.width;
  return all.slice(Range{0, rows * cols}.shifted(position * rows * cols)).shaped(rows, cols);
}

}  // namespace lockstep
