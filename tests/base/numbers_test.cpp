#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "lockstep/base/hash.hpp"
#include "lockstep/base/random.hpp"
#include "lockstep/base/range.hpp"

namespace lockstep {
namespace {

// How many standard deviations the counts of 256 values are from chance, by Pearson's test.
double unevenness(const std::function<uint32_t(uint32_t)>& byte_at) {
  constexpr uint32_t each = 128;
  std::array<double, 256> counts{};
  for (uint32_t i = 0; i < each * 256; ++i) ++counts.at(byte_at(i) & 0xFFU);
  double sum = 0;
  for (const double count : counts) sum += (count - each) * (count - each) / each;
  return std::abs(sum - 255) / std::sqrt(2 * 255);
}

// Dropout compares the top bits with a threshold, so those must be independent.
uint32_t top_bits(uint32_t a, uint32_t b) { return ((a >> 28) << 4) | (b >> 28); }

TEST(Random, EveryByteIsUniformOverPositionsAndOverKeys) {
  const RandomKey key(42);
  for (const int shift : {0, 8, 16, 24}) {
    EXPECT_LT(unevenness([&](uint32_t i) { return key.bits(i) >> shift; }), 5);
    EXPECT_LT(unevenness([&](uint32_t i) { return key.child(i).bits(0) >> shift; }), 5);
  }
}

TEST(Random, PositionsAtCommonStridesAreIndependent) {
  for (const uint64_t seed : {0, 1, 42}) {
    const RandomKey key(seed);
    for (const uint32_t stride : {1, 2, 3, 16, 64, 384, 768, 3072, 65536}) {
      const auto pair = [&](uint32_t i) { return top_bits(key.bits(i), key.bits(i + stride)); };
      EXPECT_LT(unevenness(pair), 5) << "seed " << seed << ", stride " << stride;
    }
  }
}

TEST(Random, RelatedKeysAreIndependent) {
  const RandomKey key(42);
  for (const auto& keys : {std::pair{key, RandomKey(43)},
                           {key, key.child(0)},
                           {key.child(0), key.child(1)},
                           {key.child(1).child(2), key.child(2).child(1)}}) {
    const auto pair = [&](uint32_t i) { return top_bits(keys.first.bits(i), keys.second.bits(i)); };
    EXPECT_LT(unevenness(pair), 5);
  }
}

TEST(Random, FlippingAnyBitOfThePositionFlipsEachOutputBitHalfTheTime) {
  constexpr int samples = 2048;
  for (int in = 0; in < 32; ++in) {
    std::array<int, 32> flips{};
    for (int i = 0; i < samples; ++i) {
      const RandomKey key(i);
      const uint32_t change = key.bits(i) ^ key.bits(i ^ (1U << in));
      for (int out = 0; out < 32; ++out) flips[out] += static_cast<int>((change >> out) & 1U);
    }
    for (const int count : flips) ASSERT_NEAR(count, samples / 2.0, 2.5 * std::sqrt(samples)) << in;
  }
}

TEST(Random, UniformAndNormalFollowTheirDistributions) {
  const RandomKey key(7);
  const auto normal_rank = [&](uint32_t i) { return std::erfc(-key.normal(i) / std::sqrt(2)) / 2; };
  EXPECT_LT(unevenness([&](uint32_t i) { return static_cast<uint32_t>(key.uniform(i) * 256); }), 5);
  EXPECT_LT(unevenness([&](uint32_t i) { return static_cast<uint32_t>(normal_rank(i) * 256); }), 5);
}

TEST(Random, EveryOrderIsEquallyLikely) {
  std::map<std::vector<int64_t>, int> counts;
  for (int seed = 0; seed < 9600; ++seed) ++counts[RandomKey(seed).permutation(4)];
  EXPECT_EQ(counts.size(), 24);
  for (const auto& [order, count] : counts) {
    EXPECT_TRUE(std::ranges::is_permutation(order, std::array{0, 1, 2, 3}));
    EXPECT_NEAR(count, 400, 90);
  }
  EXPECT_TRUE(RandomKey(1).permutation(0).empty());
}

TEST(Hash, IsXxh3) {
  EXPECT_EQ(hash_bytes(""), 0x2D06800538D394C2ULL);
  EXPECT_NE(hash_bytes("a", 1), hash_bytes("a", 2));
}

TEST(Ranges, ShardsCoverEveryElementOnceInOrder) {
  for (int64_t count = 0; count < 40; ++count) {
    for (int shards = 1; shards < 10; ++shards) {
      int64_t next = 0;
      for (int index = 0; index < shards; ++index) {
        const Range shard = shard_of(count, index, shards);
        ASSERT_EQ(shard.begin, next);
        ASSERT_LE(shard.size(), ceil_div(count, shards));
        next = shard.end;
      }
      ASSERT_EQ(next, count);
    }
  }
}

TEST(Ranges, RangesThatDoNotMeetShareNothing) {
  EXPECT_EQ((Range{2, 8}.within({5, 20})), (Range{5, 8}));
  EXPECT_EQ((Range{2, 4}.within({6, 9}).size()), 0);
  EXPECT_EQ((Range{6, 9}.within({2, 4}).size()), 0);
}

}  // namespace
}  // namespace lockstep
