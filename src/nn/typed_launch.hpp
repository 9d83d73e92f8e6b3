// What ops share: launching a kernel for a tensor's element type, and summing columns.
#pragma once

#include "lockstep/kernels/kernel.hpp"
#include "lockstep/nn/tape.hpp"

namespace lockstep {

// `make(T{})` gives the kernel for elements of type T.
void launch_typed(const Tape& tape, DType dtype, const auto& make) {
  with_float_type(dtype, [&](auto element) { tape.launcher().launch({make(element)}); });
}

inline int width_of(const Tensor& tensor) { return static_cast<int>(tensor.cols); }

// Adds a sum over the rows of `like` to `total`. `make(T{}, tiles, partials)` gives the kernel that
// sums each tile.
void add_tile_sums(const Tape& tape, const Tensor& like, const Tensor& total, const auto& make) {
  const Tiles tiles{like.rows, width_of(like)};
  auto* const partials = tape.take(DType::f32, tiles.blocks(), like.cols).as<float>();
  launch_typed(tape, like.dtype, [&](auto element) { return make(element, tiles, partials); });
  tape.launcher().launch({AddPartials{like.cols, tiles.blocks(), partials, total.as<float>()}});
}

inline void add_column_sums(const Tape& tape, const Tensor& values, const Tensor& total) {
  add_tile_sums(tape, values, total, [&]<class T>(T, Tiles tiles, float* partials) {
    return PartialColumnSums<T>{tiles.count(), tiles, values.as<T>(), partials};
  });
}

}  // namespace lockstep
