#include "lockstep/train/length_pools.hpp"

#include <algorithm>
#include <bit>

#include "lockstep/tasks/task.hpp"

namespace lockstep {
namespace {

struct Lengths {
  int64_t source;
  int64_t target;  // With the start token.

  // OpenNMT pads both sides to the longest, and counts the end token too.
  int64_t padded() const { return std::max(source, target + 1); }
  auto operator<=>(const Lengths&) const = default;
};

// Where a random permutation of the numbers below `count` sends one of them. A Feistel network
// permutes a power of four, and is applied again while its result is too large.
int64_t permuted(RandomKey key, int64_t count, int64_t index) {
  constexpr int rounds = 8;
  const int half = (static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) + 1) / 2;
  const int64_t mask = (int64_t{1} << half) - 1;
  do {
    for (int round = 0; round < rounds; ++round) {
      const int64_t low = index & mask;
      const int64_t mixed = (index >> half) ^ (key.child(round).bits(low) & mask);
      index = (low << half) | mixed;
    }
  } while (index >= count);
  return index;
}

Range piece_of(const std::vector<int64_t>& ends, int64_t index) {
  return {index == 0 ? 0 : ends[index - 1], ends[index]};
}

int64_t pool_size(const BatchOptions& options, const std::vector<Lengths>& lengths,
                  int64_t global_batch) {
  const int64_t all = std::ssize(lengths);
  int64_t batch = global_batch;
  if (options.in_tokens) {
    int64_t tokens = 0;
    for (const Lengths& example : lengths) tokens += example.padded();
    batch = ceil_div(global_batch, std::max<int64_t>(tokens / all, 1));
  }
  batch = std::min(batch, all);
  return batch *
         (options.pool_batches > 0 ? options.pool_batches : ceil_div(options.pool_examples, batch));
}

}  // namespace

LengthPools::LengthPools(const BatchOptions& options, const Dataset& data, int64_t global_batch,
                         RandomKey key)
    : in_tokens_(options.in_tokens),
      key_(key.child(0)),
      order_(key.child(1).permutation(data.size())) {
  std::vector<Lengths> lengths(data.size());
  for (int64_t id = 0; id < data.size(); ++id) {
    lengths[id] = {data.tokens(id) - data.target_tokens(id), data.target_tokens(id)};
  }
  const auto lengths_of = [&](int64_t id) { return lengths[id]; };
  const int64_t pool = pool_size(options, lengths, global_batch);
  for (int64_t first = 0; first < data.size(); first += pool) {
    const int64_t end = std::min(first + pool, data.size());
    std::ranges::stable_sort(order_.begin() + first, order_.begin() + end, {}, lengths_of);
    int64_t examples = 0;
    int64_t longest = 0;
    for (int64_t place = first; place < end; ++place) {
      const Lengths& example = lengths[order_[place]];
      if (place > first && example != lengths[order_[place - 1]]) tie_ends_.push_back(place);
      const int64_t size = options.in_tokens ? example.padded() : 1;
      if (examples > 0 && (examples + 1) * std::max(longest, size) > global_batch) {
        batch_ends_.push_back(place);
        examples = longest = 0;
      }
      longest = std::max(longest, size);
      most_examples_ = std::max(most_examples_, ++examples);
    }
    tie_ends_.push_back(end);
    batch_ends_.push_back(end);
  }
}

std::vector<int64_t> LengthPools::examples_of(int64_t epoch, int64_t batch) const {
  const RandomKey key = key_.child(epoch);
  const Range places = piece_of(batch_ends_, permuted(key.child(0), batches(), batch));
  std::vector<int64_t> ids;
  ids.reserve(places.size());
  for (int64_t place = places.begin; place < places.end; ++place) {
    const int64_t index = std::ranges::upper_bound(tie_ends_, place) - tie_ends_.begin();
    const Range tie = piece_of(tie_ends_, index);
    ids.push_back(
        order_[tie.begin + permuted(key.child(1 + index), tie.size(), place - tie.begin)]);
  }
  return ids;
}

}  // namespace lockstep
