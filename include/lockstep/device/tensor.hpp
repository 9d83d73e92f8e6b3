// A view of a row-major matrix. It owns nothing; a Buffer or an Arena does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "lockstep/base/range.hpp"
#include "lockstep/device/dtype.hpp"

namespace lockstep {

// Memory in the dry space is only counted: its addresses must not be read or written.
enum class Space : uint8_t { host, cuda, dry };

struct Tensor {
  void* data = nullptr;
  DType dtype = DType::f32;
  Space space = Space::host;
  int64_t rows = 0;
  int64_t cols = 0;

  int64_t count() const { return rows * cols; }
  size_t bytes() const { return static_cast<size_t>(count()) * size_of(dtype); }
  explicit operator bool() const { return data != nullptr; }

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  // A range of the elements, as one row.
  Tensor slice(Range range) const {
    return {as<std::byte>() + (range.begin * size_of(dtype)), dtype, space, 1, range.size()};
  }
  Tensor shaped(int64_t new_rows, int64_t new_cols) const {
    return {data, dtype, space, new_rows, new_cols};
  }
};

// Views of host values as one row. Only a view of mutable values may be written through.
inline Tensor host_view(std::span<const float> values) {
  return {const_cast<float*>(values.data()), DType::f32, Space::host, 1, std::ssize(values)};
}
inline Tensor host_view(std::span<const int32_t> values) {
  return {const_cast<int32_t*>(values.data()), DType::i32, Space::host, 1, std::ssize(values)};
}

}  // namespace lockstep
