// Matrix products on the host, through oneDNN.
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <optional>

#include "host_kernels.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/device/kokkos_tools.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {
namespace {

constexpr int64_t panel = 1024;
constexpr int64_t rows_a_task = 64;
// Multiplications that may take a slow processor a second.
constexpr int64_t long_product = int64_t{1} << 28;

Range piece_at(int64_t first, int64_t total) { return {first, std::min(total, first + panel)}; }

// A part of a matrix, and its dense copy in f32.
struct Panel {
  const Tensor& matrix;
  int64_t stride;
  Range rows;
  Range cols;
  float* wide;
  int64_t padding = 0;  // After each row of the copy.

  int64_t wide_stride() const { return cols.size() + padding; }
  void widen(HostTarget target) const {
    each_row(target, [&](void* stored, float* copy) {
      convert(stored, matrix.dtype, copy, DType::f32, cols.size());
    });
  }
  void store(HostTarget target) const {
    each_row(target, [&](void* stored, const float* copy) {
      convert(copy, DType::f32, stored, matrix.dtype, cols.size());
    });
  }
  void each_row(HostTarget target, const auto& body) const {
    target.run_tasks("convert_panel", ceil_div(rows.size(), rows_a_task), [&](int64_t task) {
      const Range mine =
          rows.within(Range{0, rows_a_task}.shifted(rows.begin + (task * rows_a_task)));
      for (int64_t row = mine.begin; row < mine.end; ++row) {
        body(matrix.slice(cols.shifted(row * stride)).data,
             wide + ((row - rows.begin) * wide_stride()));
      }
    });
  }
};

// `part` gives the rows and columns of op(matrix). The copy keeps the matrix's layout.
Operand widen_operand(HostTarget target, Panel part, bool transposed) {
  if (transposed) std::swap(part.rows, part.cols);
  part.widen(target);
  return {part.wide, part.wide_stride(), transposed};
}

void multiply_widened(HostTarget target, const Product& product, Range rows, Range cols,
                      Scratch& scratch) {
  float* const a = scratch.take(3 * panel * panel);
  float* const b = a + (panel * panel);
  const Panel sums{product.out, product.out_step(), rows, cols, b + (panel * panel)};
  // An f32 output, as a weight's gradient is, takes the sums itself.
  const bool in_place = product.out.dtype == DType::f32;
  float* const out =
      in_place ? product.out.as<float>() + (rows.begin * sums.stride) + cols.begin : sums.wide;
  if (product.add && !in_place) sums.widen(target);
  for (int64_t first = 0; first < product.depth(); first += panel) {
    const Range depth = piece_at(first, product.depth());
    sgemm(rows.size(), cols.size(), depth.size(), product.scale,
          widen_operand(target, {product.a, product.a_step(), rows, depth, a}, product.transpose_a),
          widen_operand(target, {product.b, product.b_step(), depth, cols, b}, product.transpose_b),
          out, in_place ? sums.stride : cols.size(), product.add || first > 0);
  }
  if (!in_place) sums.store(target);
}

// With AVX2, oneDNN reads b where it lies if the output is small. Rows that are a multiple of 2 KiB
// apart on huge pages then evict each other from the cache, which costs a third of the speed.
bool rows_of_b_collide(HostTarget target, const Product& product) {
  constexpr double least_copy_share_to_read_in_place = 0.0038;
  const auto rows = static_cast<double>(product.out.rows);
  const auto cols = static_cast<double>(product.out.cols);
  return target.set == InstructionSet::avx2 && !product.transpose_b && rows >= 64 &&
         product.b_step() % 512 == 0 &&
         (1 / rows) + (1 / cols) >= least_copy_share_to_read_in_place;
}

void multiply_with_padded_b(HostTarget target, const Product& product, Scratch& scratch) {
  constexpr int64_t padding = 16;
  float* const b = scratch.take(panel * (panel + padding));
  for (int64_t col = 0; col < product.out.cols; col += panel) {
    const Range cols = piece_at(col, product.out.cols);
    for (int64_t first = 0; first < product.depth(); first += panel) {
      const Range depth = piece_at(first, product.depth());
      const float* a =
          product.a.as<float>() + (first * (product.transpose_a ? product.a_step() : 1));
      sgemm(product.out.rows, cols.size(), depth.size(), product.scale,
            {a, product.a_step(), product.transpose_a},
            widen_operand(target, {product.b, product.b_step(), depth, cols, b, padding}, false),
            product.out.as<float>() + col, product.out_step(), product.add || first > 0);
    }
  }
}

}  // namespace

void sgemm(int64_t m, int64_t n, int64_t k, float scale, Operand a, Operand b, float* out,
           int64_t out_stride, bool add) {
  std::optional<Computing> computing;
  if (m * n * k >= long_product) computing.emplace();
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', m, n, k, scale, a.data,
                 a.stride, b.data, b.stride, add ? 1.0F : 0.0F, out, out_stride);
  if (status != dnnl_success) {
    throw RunError("oneDNN failed on a product of {} x {} x {} with status {}", m, n, k,
                   static_cast<int>(status));
  }
  heartbeat();
}

void host_multiply(HostTarget target, const Product& product, Scratch& scratch) {
  const LabelledKernel labelled("product");
  const Tensor& out = product.out;
  if (product.a.dtype == DType::f32) {
    if (product.depth() > 0 && rows_of_b_collide(target, product))
      return multiply_with_padded_b(target, product, scratch);
    sgemm(out.rows, out.cols, product.depth(), product.scale,
          {product.a.as<float>(), product.a_step(), product.transpose_a},
          {product.b.as<float>(), product.b_step(), product.transpose_b}, out.as<float>(),
          product.out_step(), product.add);
    return;
  }
  for (int64_t row = 0; row < out.rows; row += panel) {
    for (int64_t col = 0; col < out.cols; col += panel) {
      multiply_widened(target, product, piece_at(row, out.rows), piece_at(col, out.cols), scratch);
    }
  }
}

}  // namespace lockstep
