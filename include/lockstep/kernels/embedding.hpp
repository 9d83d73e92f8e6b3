// Looking rows up in a table, and adding their gradients back in a fixed order.
#pragma once

#include "lockstep/kernels/math.hpp"

namespace lockstep {

template <class T>
struct Lookup {
  static constexpr const char* label = "lookup";
  int64_t rows;
  int cols;
  const T* table;
  const int32_t* ids;
  T* out;
  bool add;

  LOCKSTEP_PORTABLE void operator()(int64_t row, auto lanes) const {
    const T* const entry = table + (int64_t{ids[row]} * cols);
    T* const y = out + (row * cols);
    if (add) {
      lanes.each(cols, [&](int j) { y[j] = T(widen(y[j]) + widen(entry[j])); });
    } else {
      lanes.each(cols, [&](int j) { y[j] = T(widen(entry[j])); });
    }
  }
};

// Tokens in the order of their ids, so that those of one id form a run. Runs are cut into pieces at
// multiples of `piece`: one id may fill a whole batch, and would otherwise be summed serially.
struct SortedIds {
  static constexpr int piece = 64;
  int64_t count;
  const int32_t* ids;
  const int32_t* order;

  LOCKSTEP_PORTABLE int32_t id(int64_t place) const { return ids[order[place]]; }
  LOCKSTEP_PORTABLE bool begins_run(int64_t place) const {
    return place == 0 || id(place) != id(place - 1);
  }
  LOCKSTEP_PORTABLE static int64_t next_piece(int64_t place) { return (place / piece + 1) * piece; }
};

// The first place of each piece gets the sum of the piece's gradients.
template <class T>
struct SumLookupPieces {
  static constexpr const char* label = "sum_lookup_pieces";
  int64_t rows;
  int cols;
  SortedIds sorted;
  const T* d_out;
  float* pieces;  // [rows, cols]

  LOCKSTEP_PORTABLE void operator()(int64_t place, auto lanes) const {
    if (place % SortedIds::piece != 0 && !sorted.begins_run(place)) return;
    int64_t end = place + 1;
    while (end < sorted.count && end % SortedIds::piece != 0 && !sorted.begins_run(end)) ++end;
    lanes.sum_columns(place, end, cols, pieces + (place * cols), [&](int64_t member, int j) {
      return widen(d_out[(int64_t{sorted.order[member]} * cols) + j]);
    });
  }
};

// The first place of each run adds the run's pieces to the table's gradient.
struct AddLookupPieces {
  static constexpr const char* label = "add_lookup_pieces";
  int64_t rows;
  int cols;
  SortedIds sorted;
  const float* pieces;
  int32_t padding_id;  // Its row is not trained, as in torch.nn.Embedding; -1 for none.
  float* d_table;

  LOCKSTEP_PORTABLE void operator()(int64_t place, auto lanes) const {
    const int32_t id = sorted.id(place);
    if (id == padding_id || !sorted.begins_run(place)) return;
    float* const d_entry = d_table + (int64_t{id} * cols);
    for (; place < sorted.count && sorted.id(place) == id; place = SortedIds::next_piece(place)) {
      lanes.each(cols, [&](int j) { d_entry[j] += pieces[(place * cols) + j]; });
    }
  }
};

}  // namespace lockstep
