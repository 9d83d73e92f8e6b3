// Matrix products on the host, through oneDNN.
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>

#include "host_kernels.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/device/kokkos_tools.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {
namespace {

constexpr int64_t panel = 1024;

Range piece_at(int64_t first, int64_t total) { return {first, std::min(total, first + panel)}; }

// Copies rows x cols of op(matrix) to f32, in the layout that it has.
Operand widen_panel(const Tensor& matrix, bool transposed, Range rows, Range cols, float* to) {
  if (transposed) std::swap(rows, cols);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    convert(matrix.slice(cols.shifted(row * matrix.cols)).data, matrix.dtype,
            to + ((row - rows.begin) * cols.size()), DType::f32, cols.size());
  }
  return {to, cols.size(), transposed};
}

void multiply_widened(const Product& product, Range rows, Range cols, Scratch& scratch) {
  float* const a = scratch.take(3 * panel * panel);
  float* const b = a + (panel * panel);
  float* const sums = b + (panel * panel);
  const Tensor& out = product.out;
  if (product.add) widen_panel(out, false, rows, cols, sums);
  for (int64_t first = 0; first < product.depth(); first += panel) {
    const Range depth = piece_at(first, product.depth());
    sgemm(rows.size(), cols.size(), depth.size(), 1,
          widen_panel(product.a, product.transpose_a, rows, depth, a),
          widen_panel(product.b, product.transpose_b, depth, cols, b), sums, cols.size(),
          product.add || first > 0);
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    convert(sums + ((row - rows.begin) * cols.size()), DType::f32,
            out.slice(cols.shifted(row * out.cols)).data, out.dtype, cols.size());
  }
}

}  // namespace

void sgemm(int64_t m, int64_t n, int64_t k, float scale, Operand a, Operand b, float* out,
           int64_t out_stride, bool add) {
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', m, n, k, scale, a.data,
                 a.stride, b.data, b.stride, add ? 1.0F : 0.0F, out, out_stride);
  if (status != dnnl_success) {
    throw RunError("oneDNN failed on a product of {} x {} x {} with status {}", m, n, k,
                   static_cast<int>(status));
  }
}

void host_multiply(const Product& product, Scratch& scratch) {
  const LabelledKernel labelled("product");
  const Tensor& out = product.out;
  if (product.a.dtype == DType::f32) {
    sgemm(out.rows, out.cols, product.depth(), 1,
          {product.a.as<float>(), product.a.cols, product.transpose_a},
          {product.b.as<float>(), product.b.cols, product.transpose_b}, out.as<float>(), out.cols,
          product.add);
    return;
  }
  for (int64_t row = 0; row < out.rows; row += panel) {
    for (int64_t col = 0; col < out.cols; col += panel) {
      multiply_widened(product, piece_at(row, out.rows), piece_at(col, out.cols), scratch);
    }
  }
}

}  // namespace lockstep
