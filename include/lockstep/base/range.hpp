// A half-open range of elements, and how one is cut into shards.
#pragma once

#include <algorithm>
#include <cstdint>

namespace lockstep {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool operator==(const Range&) const = default;

  // The part inside `other`; of size 0 if they do not meet.
  Range within(Range other) const {
    const int64_t first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }
  Range shifted(int64_t by) const { return {begin + by, end + by}; }
};

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Shard `index` of `count` elements cut into `shards` equal ranges; the last may be short or empty.
inline Range shard_of(int64_t count, int index, int shards) {
  const int64_t each = ceil_div(count, shards);
  return {std::min(count, each * index), std::min(count, each * (index + 1))};
}

}  // namespace lockstep
