// Sums down the columns of a matrix, in a fixed order and with no atomics: blocks of rows are
// summed side by side into partial rows, which are then added up.
#pragma once

#include "lockstep/base/range.hpp"
#include "lockstep/kernels/math.hpp"

namespace lockstep {

// Cuts a matrix into tiles of a block of rows by a strip of columns. A kernel's row is one tile.
struct Tiles {
  static constexpr int height = 32;
  static constexpr int width = 256;
  int64_t rows;
  int cols;

  struct Tile {
    int64_t block;
    int64_t first_row;
    int64_t end_row;
    int first_col;
    int cols;
  };

  LOCKSTEP_PORTABLE int64_t blocks() const { return ceil_div(rows, height); }
  LOCKSTEP_PORTABLE int64_t strips() const { return ceil_div(cols, width); }
  LOCKSTEP_PORTABLE int64_t count() const { return blocks() * strips(); }
  LOCKSTEP_PORTABLE Tile operator[](int64_t index) const {
    const int64_t block = index / strips();
    const int64_t end = (block + 1) * height;
    const int first_col = static_cast<int>(index % strips()) * width;
    return {block, block * height, end < rows ? end : rows, first_col,
            cols - first_col < width ? cols - first_col : width};
  }
};

template <class T>
struct PartialColumnSums {
  static constexpr const char* label = "partial_column_sums";
  int64_t rows;  // tiles.count()
  Tiles tiles;
  const T* values;
  float* partials;  // [tiles.blocks(), tiles.cols]

  LOCKSTEP_PORTABLE void operator()(int64_t index, auto lanes) const {
    const Tiles::Tile tile = tiles[index];
    lanes.sum_columns(
        tile.first_row, tile.end_row, tile.cols,
        partials + (tile.block * tiles.cols) + tile.first_col,
        [&](int64_t row, int j) { return widen(values[(row * tiles.cols) + tile.first_col + j]); });
  }
};

// total += the sum of the partial rows.
struct AddPartials {
  static constexpr const char* label = "add_partials";
  int64_t count;  // columns
  int64_t blocks;
  const float* partials;
  float* total;

  LOCKSTEP_PORTABLE void operator()(int64_t column) const {
    float sum = 0;
    for (int64_t block = 0; block < blocks; ++block) sum += partials[(block * count) + column];
    total[column] += sum;
  }
};

}  // namespace lockstep
