// Layer normalization, fused with the dropout and the residual before it.
#pragma once

#include "lockstep/kernels/column_sums.hpp"
#include "lockstep/kernels/dropout.hpp"

namespace lockstep {

// With z = residual + dropout(values): values = (z - mean) / deviation, kept for the backward, and
// out = values * gain + shift.
template <class T>
struct NormForward {
  static constexpr const char* label = "norm_forward";
  int64_t rows;
  int cols;
  T* values;
  const T* residual;  // May be null; there is then no dropout.
  Dropout dropout;
  const T* gain;
  const T* shift;
  float epsilon;
  T* out;
  float* inverse_deviations;  // [rows]

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    T* const z = values + (row * cols);
    if (residual != nullptr) {
      const RowMask mask = dropout.row(row);
      const T* const skip = residual + (row * cols);
      lanes.each(cols, [&](int j) { z[j] = T((widen(z[j]) * mask(j)) + widen(skip[j])); });
    }
    const float share = 1 / static_cast<float>(cols);
    const float mean = share * lanes.sum(cols, [&](int j) { return widen(z[j]); });
    const float variance = share * lanes.sum(cols, [&](int j) {
      const float centred = widen(z[j]) - mean;
      return centred * centred;
    });
    const float inverse = 1 / std::sqrt(variance + epsilon);
    T* const y = out + (row * cols);
    lanes.each(cols, [&](int j) {
      const float normal = (widen(z[j]) - mean) * inverse;
      z[j] = T(normal);
      y[j] = T((normal * widen(gain[j])) + widen(shift[j]));
    });
    if (lanes.is_first()) inverse_deviations[row] = inverse;
  }
};

// With g = d_out * gain and n the normalized row: dz = (g - mean(g) - n mean(g n)) / deviation.
template <class T>
struct NormBackward {
  static constexpr const char* label = "norm_backward";
  int64_t rows;
  int cols;
  const T* d_out;
  const T* normalized;
  const float* inverse_deviations;
  const T* gain;
  Dropout dropout;
  T* d_values;
  T* d_residual;  // May be null.

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const int64_t at = row * cols;
    const auto g = [&](int j) { return widen(d_out[at + j]) * widen(gain[j]); };
    const auto n = [&](int j) { return widen(normalized[at + j]); };
    const float share = 1 / static_cast<float>(cols);
    const float mean_g = share * lanes.sum(cols, g);
    const float mean_gn = share * lanes.sum(cols, [&](int j) { return g(j) * n(j); });
    const float inverse = inverse_deviations[row];
    const auto dz = [&](int j) { return (g(j) - mean_g - (n(j) * mean_gn)) * inverse; };
    if (d_residual == nullptr) {
      lanes.each(cols, [&](int j) { d_values[at + j] = T(dz(j)); });
      return;
    }
    const RowMask mask = dropout.row(row);
    lanes.each(cols, [&](int j) {
      const float slope = dz(j);
      d_residual[at + j] = T(slope);
      d_values[at + j] = T(slope * mask(j));
    });
  }
};

// Partial column sums of d_out * normalized: the gradient of the gain.
template <class T>
struct PartialGainSums {
  static constexpr const char* label = "partial_gain_sums";
  int64_t rows;  // tiles.count()
  Tiles tiles;
  const T* d_out;
  const T* normalized;
  float* partials;  // [tiles.blocks(), tiles.cols]

  LOCKSTEP_PORTABLE void operator()(int64_t index, auto lanes) const {
    const Tiles::Tile tile = tiles[index];
    lanes.sum_columns(tile.first_row, tile.end_row, tile.cols,
                      partials + (tile.block * tiles.cols) + tile.first_col,
                      [&](int64_t row, int j) {
                        const int64_t at = (row * tiles.cols) + tile.first_col + j;
                        return widen(d_out[at]) * widen(normalized[at]);
                      });
  }
};

}  // namespace lockstep
