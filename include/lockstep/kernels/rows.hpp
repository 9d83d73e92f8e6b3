// Gathering and scattering the rows of a matrix.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

// Chosen rows of a matrix, which may lie inside a wider one.
template <class T>
struct ChosenRows {
  T* data;
  int64_t stride;
  const int32_t* places = nullptr;  // Null for 0, 1, 2 and so on.

  LOCKSTEP_PORTABLE T* operator[](int64_t row) const {
    return data + ((places != nullptr ? places[row] : row) * stride);
  }
};

template <class T>
struct CopyRows {
  static constexpr const char* label = "copy_rows";
  int64_t rows;
  int cols;
  ChosenRows<const T> from;
  ChosenRows<T> to;  // No place comes twice.
  bool add = false;

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const T* const x = from[row];
    T* const y = to[row];
    if (add) {
      lanes.each(cols, [&](int j) { y[j] = T(widen(y[j]) + widen(x[j])); });
    } else {
      lanes.each(cols, [&](int j) { y[j] = T(widen(x[j])); });
    }
  }
};

}  // namespace lockstep
