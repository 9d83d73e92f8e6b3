// An example of every kernel functor. One that is added to the Kernel list needs one here, or
// kernel_check.cpp does not compile.
#pragma once

#include <algorithm>
#include <numeric>

#include "lockstep/kernels/kernel.hpp"
#include "workbench.hpp"

namespace lockstep::testing {

// Braces evaluate in order, so each workbench is asked for the same values.
class Examples {
 public:
  // Between them, the rounds take every activation, and every option both ways.
  static constexpr int rounds = 6;

  Examples(Workbench& bench, int round)
      : bench_(bench), activation_(static_cast<Activation>(round)), option_(round % 2 == 0) {}

  template <class K>
  using Of = std::type_identity<K>;

  template <class T>
  ApplyDropout<T> make(Of<ApplyDropout<T>>) {
    return {rows, cols, any<T>(), any<T>(), dropout()};
  }
  template <class T>
  AddDropout<T> make(Of<AddDropout<T>>) {
    return {rows, cols, any<T>(), any<T>(), dropout()};
  }
  template <class T>
  BiasActivation<T> make(Of<BiasActivation<T>>) {
    return {rows, cols, any<T>(), any<T>(cols), activation_, optional<T>()};
  }
  template <class T>
  MultiplyInPlace<T> make(Of<MultiplyInPlace<T>>) {
    return {count, any<T>(), any<T>()};
  }
  template <class T>
  ActivationForward<T> make(Of<ActivationForward<T>>) {
    return {rows, cols, activation_, dropout(), any<T>(), any<T>()};
  }
  template <class T>
  ActivationBackward<T> make(Of<ActivationBackward<T>>) {
    return {rows, cols, activation_, dropout(), any<T>(), any<T>(), any<T>()};
  }
  template <class T>
  GateForward<T> make(Of<GateForward<T>>) {
    return {rows, cols, activation_, any<T>(2 * count), any<T>()};
  }
  template <class T>
  GateBackward<T> make(Of<GateBackward<T>>) {
    return {rows, cols, activation_, any<T>(2 * count), any<T>(), any<T>(2 * count)};
  }

  template <class T>
  PartialColumnSums<T> make(Of<PartialColumnSums<T>>) {
    return {tiles.count(), tiles, any<T>(), any(tiles.blocks() * cols)};
  }
  template <class T>
  PartialGainSums<T> make(Of<PartialGainSums<T>>) {
    return {tiles.count(), tiles, any<T>(), any<T>(), any(tiles.blocks() * cols)};
  }
  AddPartials make(Of<AddPartials>) { return {cols, rows, any(), any(cols)}; }

  template <class T>
  NormForward<T> make(Of<NormForward<T>>) {
    return {rows,         cols,         any<T>(), optional<T>(), dropout(),
            any<T>(cols), any<T>(cols), 1e-5F,    any<T>(),      any(rows)};
  }
  template <class T>
  NormBackward<T> make(Of<NormBackward<T>>) {
    return {rows,         cols,      any<T>(), any<T>(),     positive(rows),
            any<T>(cols), dropout(), any<T>(), optional<T>()};
  }
  template <class T>
  RmsNormForward<T> make(Of<RmsNormForward<T>>) {
    return {rows, cols, any<T>(), any<T>(cols), 1e-5F, any<T>()};
  }
  template <class T>
  RmsNormBackward<T> make(Of<RmsNormBackward<T>>) {
    return {rows, cols, any<T>(), any<T>(cols), 1e-5F, any<T>(), any<T>(), option_};
  }

  template <class T>
  Lookup<T> make(Of<Lookup<T>>) {
    return {rows, cols, any<T>(), bench_.ids_below(rows, rows), any<T>(), option_};
  }
  template <class T>
  SumLookupPieces<T> make(Of<SumLookupPieces<T>>) {
    return {looked_up, cols, sorted_ids(), any<T>(looked_up * cols), any(looked_up * cols)};
  }
  AddLookupPieces make(Of<AddLookupPieces>) {
    return {looked_up, cols, sorted_ids(), any(looked_up * cols), option_ ? 1 : -1, any()};
  }
  template <class T>
  CopyRows<T> make(Of<CopyRows<T>>) {
    return {rows,
            cols - 7,
            {any<T>(), cols, option_ ? shuffled_rows() : nullptr},
            {any<T>(), cols - 3, option_ ? nullptr : shuffled_rows()},
            option_};
  }

  RotaryTable make(Of<RotaryTable>) {
    return {rows, cols / 2, bench_.ids_below(100000, rows), positive(cols / 2), 1.25F, any()};
  }
  template <class T>
  Rotate<T> make(Of<Rotate<T>>) {
    return {rows, cols, 2, 70, any(), option_ ? 1.0F : -1.0F, any<T>()};
  }

  template <class T>
  SpanLoss<T> make(Of<SpanLoss<T>>) {
    return {3,   sequences(), bench_.ids({0, 0, 17, 290, 30, 2}), any<T>(), any(3), optional<T>(),
            0.5F};
  }
  template <class T>
  CrossEntropy<T> make(Of<CrossEntropy<T>>) {
    return {rows,
            cols,
            any(),
            shuffled_rows(),
            bench_.ids_below(cols, rows),
            any(rows),
            optional<T>(),
            0.5F,
            option_ ? 0.1F : 0,
            optional<T>(),
            optional<float>()};
  }
  template <class T>
  AddToLogits<T> make(Of<AddToLogits<T>>) {
    return {rows, cols, any(), any<T>(cols)};
  }
  SumSequences make(Of<SumSequences>) { return {3, sequences(), positive(count), any(3)}; }

  template <class T>
  LstmForward<T> make(Of<LstmForward<T>>) {
    return {rows,     cols,     any<T>(4 * count), any<T>(4 * cols), any<T>(4 * cols),
            any<T>(), any<T>(), any<T>()};
  }
  template <class T>
  LstmBackward<T> make(Of<LstmBackward<T>>) {
    return {rows, cols, any<T>(4 * count), any<T>(), any<T>(), any<T>(), any<T>()};
  }
  template <class T>
  AttendToSource<T> make(Of<AttendToSource<T>>) {
    return {3, source_queries<T>(), any(), any<T>(), any(3), nullptr};
  }
  template <class T>
  AttendToSourceBackward<T> make(Of<AttendToSourceBackward<T>>) {
    return {
        3,        source_queries<T>(), any<T>(),         positive(3), small<T>(), any(), any<T>(),
        any<T>(), optional<T>(),       optional<float>()};
  }

  SumSquares make(Of<SumSquares>) {
    constexpr int64_t total = (2 * SumSquares::piece) + 5;
    return {3, total, any(total), any(3)};
  }
  AdamUpdate make(Of<AdamUpdate>) {
    return {
        count, any(), any(), any(), positive(count), 0.5F, option_ ? 0.1F : 0, 0.99F, 0.1F, 0.9F,
        0.1F,  0.3F,  1.5F,  1e-8F};
  }
  SgdUpdate make(Of<SgdUpdate>) {
    return {count, any(), any(), optional<float>(), 0.5F, 0.1F, 0.9F, 0.3F};
  }
  AdagradUpdate make(Of<AdagradUpdate>) {
    return {count, any(), any(), positive(count), 0.5F, 0.1F, option_ ? 0.1F : 0, 0.3F, 1e-10F};
  }
  AdadeltaUpdate make(Of<AdadeltaUpdate>) {
    return {count, any(), any(), positive(count), positive(count), 0.5F, 0.1F, 0.9F, 0.3F, 1e-6F};
  }
  Accumulate make(Of<Accumulate>) { return {count, any(), any()}; }
  template <class T>
  Narrow<T> make(Of<Narrow<T>>) {
    return {count, any(), any<T>()};
  }

 private:
  // More than a tile each way, and no multiple of a warp.
  static constexpr int rows = 37;
  static constexpr int cols = 300;
  static constexpr int64_t count = rows * cols;
  static constexpr Tiles tiles{rows, cols};
  static constexpr int looked_up = 3 * SortedIds::piece;

  template <class T = float>
  T* any(int64_t size = count) {
    return bench_.normal<T>(size);
  }
  template <class T>
  T* optional() {
    return option_ ? any<T>() : nullptr;
  }
  float* positive(int64_t size) { return bench_.normal<float>(size, 0.1F, 1); }
  // A row of these times a row of normal values is about 1.
  template <class T>
  T* small() {
    return bench_.normal<T>(count, 0.05F);
  }
  // Sources of nine words, none and one, whose rows are wider than the queries.
  template <class T>
  SourceQueries<T> source_queries() {
    return {cols - 7, small<T>(), bench_.ids({2, 0, 1}), bench_.ids({0, 1, 1, 10}),
            1,        any<T>(),   optional<T>(),         option_ ? small<T>() : nullptr,
            cols};
  }
  Dropout dropout() { return bench_.dropout(0.25F, rows); }
  const int32_t* sequences() { return bench_.ids({0, 1, 301, 340}); }

  const int32_t* shuffled_rows() {
    const std::vector<int64_t> order = RandomKey(1).permutation(rows);
    return bench_.ids({order.begin(), order.end()});
  }

  // Half are one id, whose run is longer than a piece.
  SortedIds sorted_ids() {
    Ids ids(looked_up);
    for (int i = 0; i < looked_up; ++i) ids[i] = i % 2 == 0 ? 4 : i % rows;
    Ids order(looked_up);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int32_t token) { return ids[token]; });
    return {looked_up, bench_.ids(ids), bench_.ids(order)};
  }

  Workbench& bench_;
  Activation activation_;
  bool option_;
};

}  // namespace lockstep::testing
