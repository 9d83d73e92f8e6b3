// Gathering and scattering rows, which may lie inside wider ones.
#pragma once

#include "typed_launch.hpp"

namespace lockstep {

struct PlacedRows {
  Tensor matrix;
  const int32_t* places = nullptr;  // On the device. Null for all rows, in order.
  int64_t first_col = 0;
};

struct RowCopy {
  int64_t rows;
  int64_t cols;
  PlacedRows from;
  PlacedRows to;
  bool add = false;
};

inline void copy_rows(const Tape& tape, const RowCopy& copy) {
  if (copy.rows == 0) return;
  launch_typed(tape, copy.from.matrix.dtype, [&]<class T>(T) {
    const auto& [rows, cols, from, to, add] = copy;
    return CopyRows<T>{rows,
                       static_cast<int>(cols),
                       {from.matrix.as<T>() + from.first_col, from.matrix.cols, from.places},
                       {to.matrix.as<T>() + to.first_col, to.matrix.cols, to.places},
                       add};
  });
}

// The rows of `from` at `places`, in new memory.
inline Tensor gather_rows(const Tape& tape, const Tensor& from, int64_t count,
                          const int32_t* places) {
  const Tensor rows = tape.take(from.dtype, count, from.cols);
  copy_rows(tape, {count, from.cols, {from, places}, {rows}});
  return rows;
}

}  // namespace lockstep
