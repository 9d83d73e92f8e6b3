// Element types. Values are stored in any of them and computed in f32.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lockstep/base/portable.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace lockstep {

enum class DType : uint8_t { f32, bf16, f16, i32 };

constexpr size_t size_of(DType type) { return type == DType::bf16 || type == DType::f16 ? 2 : 4; }

std::string_view name_of(DType type);

// Converts `count` floating-point values in host memory, rounding to nearest even.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

LOCKSTEP_PORTABLE uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
LOCKSTEP_PORTABLE float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// The conversions have no branches, so that loops over them vectorize on every processor.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  LOCKSTEP_PORTABLE explicit BFloat16(float value) {
    const uint32_t wide = bits_of(value);
    const uint32_t rounded = (wide + 0x7FFFU + ((wide >> 16) & 1U)) >> 16;
    bits = static_cast<uint16_t>((wide & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC0U : rounded);
  }
  LOCKSTEP_PORTABLE explicit operator float() const { return float_of(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  Float16() = default;
  LOCKSTEP_PORTABLE explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    bits = __half_as_ushort(__float2half_rn(value));
#else
    const uint32_t size = bits_of(value) & 0x7FFFFFFFU;
    // Adding 0.5 leaves a small value's multiple of 2^-24, rounded, in the low bits.
    const uint32_t subnormal = bits_of(float_of(size) + 0.5F) - bits_of(0.5F);
    const uint32_t normal = (size - (112U << 23) + 0xFFFU + ((size >> 13) & 1U)) >> 13;
    const uint32_t finite = size < (113U << 23) ? subnormal : normal;
    const uint32_t special = size > 0x7F800000U ? 0x7E00U : 0x7C00U;
    const uint32_t sign = (bits_of(value) >> 16) & 0x8000U;
    bits = static_cast<uint16_t>(sign | (size >= (143U << 23) ? special : finite));
#endif
  }
  LOCKSTEP_PORTABLE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t size = bits & 0x7FFFU;
    const uint32_t subnormal = bits_of(static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24F);
    const uint32_t normal = (size << 13) + (size >= 0x7C00U ? 224U << 23 : 112U << 23);
    return float_of(((bits & 0x8000U) << 16) | (size < 0x400U ? subnormal : normal));
#endif
  }
};

// Calls `action(T{})` with the C++ type that stores a floating-point `type`.
template <class Action>
void with_float_type(DType type, Action&& action) {
  if (type == DType::bf16) {
    action(BFloat16{});
  } else if (type == DType::f16) {
    action(Float16{});
  } else {
    action(float{});
  }
}

}  // namespace lockstep
