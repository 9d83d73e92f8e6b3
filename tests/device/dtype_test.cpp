#include "lockstep/device/dtype.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "lockstep/base/error.hpp"
#include "lockstep/base/random.hpp"

namespace lockstep {
namespace {

template <class T>
float value_of(uint32_t bits) {
  return static_cast<float>(std::bit_cast<T>(static_cast<uint16_t>(bits)));
}

// IEEE 754's definition, for a pattern without its sign. Infinity comes out as the next power of
// two.
double defined_value(uint32_t bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> fraction_bits);
  const double fraction = std::ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
  return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

template <class T>
void check_every_pattern(int fraction_bits) {
  constexpr float huge = std::numeric_limits<float>::infinity();
  const uint32_t infinity = 0x8000U - (1U << fraction_bits);
  for (const uint32_t sign : {0U, 0x8000U}) {
    const double unit = sign == 0 ? 1 : -1;
    for (uint32_t size = 0; size < infinity; ++size) {
      const uint32_t bits = sign | size;
      const auto value = static_cast<float>(unit * defined_value(size, fraction_bits));
      ASSERT_EQ(bits_of(value_of<T>(bits)), bits_of(value)) << bits;
      ASSERT_EQ(T(value).bits, bits);
      const auto tie =
          static_cast<float>((value + (unit * defined_value(size + 1, fraction_bits))) / 2);
      ASSERT_EQ(T(tie).bits, bits + (bits & 1U));
      ASSERT_EQ(T(std::nextafter(tie, 0.0F)).bits, bits);
      ASSERT_EQ(T(std::nextafter(tie, std::copysign(huge, tie))).bits, bits + 1);
    }
    ASSERT_EQ(value_of<T>(sign | infinity), unit * huge);
    ASSERT_EQ(T(static_cast<float>(unit * huge)).bits, sign | infinity);
    for (uint32_t size = infinity + 1; size < 0x8000U; ++size) {
      ASSERT_TRUE(std::isnan(value_of<T>(sign | size))) << size;
    }
  }
  for (const uint32_t nan : {0x7F800001U, 0x7FC00000U, 0x7FFFFFFFU, 0xFFFFFFFFU}) {
    ASSERT_TRUE(std::isnan(static_cast<float>(T(float_of(nan))))) << nan;
  }
}

TEST(DTypes, EveryFloat16WidensExactlyAndRoundsToNearestEven) { check_every_pattern<Float16>(10); }

TEST(DTypes, EveryBFloat16WidensExactlyAndRoundsToNearestEven) { check_every_pattern<BFloat16>(7); }

#ifdef __FLT16_MAX__
TEST(DTypes, Float16RoundsAsTheCompilerDoes) {
  __extension__ using Native = _Float16;
  const RandomKey key(1);
  for (uint32_t i = 0; i < 500'000; ++i) {
    const float value = float_of(key.bits(i));
    if (std::isnan(value)) continue;
    ASSERT_EQ(Float16(value).bits, std::bit_cast<uint16_t>(static_cast<Native>(value))) << value;
  }
}
#endif

TEST(DTypes, ConvertGoesBetweenFloatTypesButNotToIntegers) {
  const std::array<float, 3> values{1.5F, -0.25F, 257.0F};
  std::array<Float16, 3> half{};
  std::array<BFloat16, 3> brain{};
  std::array<float, 3> back{};
  convert(values.data(), DType::f32, half.data(), DType::f16, 3);
  convert(half.data(), DType::f16, brain.data(), DType::bf16, 3);
  convert(brain.data(), DType::bf16, back.data(), DType::f32, 3);
  EXPECT_EQ(back, (std::array{1.5F, -0.25F, 256.0F}));
  EXPECT_THROW(convert(values.data(), DType::f32, back.data(), DType::i32, 3), RunError);
}

}  // namespace
}  // namespace lockstep
