#include "lockstep/device/dtype.hpp"

#include <array>
#include <cstring>

#include "lockstep/base/error.hpp"

namespace lockstep {

std::string_view name_of(DType type) {
  constexpr std::array<std::string_view, 4> names{"f32", "bf16", "f16", "i32"};
  return names.at(static_cast<size_t>(type));
}

void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  if (from_type == to_type) {
    if (count > 0) std::memcpy(to, from, count * size_of(to_type));
    return;
  }
  if (from_type == DType::i32 || to_type == DType::i32) {
    throw RunError("cannot convert {} to {}", name_of(from_type), name_of(to_type));
  }
  with_float_type(from_type, [&]<class From>(From) {
    with_float_type(to_type, [&]<class To>(To) {
      for (int64_t i = 0; i < count; ++i) {
        static_cast<To*>(to)[i] = To(static_cast<float>(static_cast<const From*>(from)[i]));
      }
    });
  });
}

}  // namespace lockstep
