// The two small matrix products that attention is made of, each computed by one warp: on the
// tensor cores, or with plain f32 arithmetic. Both leave their sums in the same registers.
#pragma once

#include <type_traits>

#include "lockstep/kernels/math.hpp"

namespace lockstep {

inline constexpr int warp_size = 32;

// Lanes come in eight quads of four.
__device__ inline int lane() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ inline int quad() { return lane() / 4; }
__device__ inline int place_in_quad() { return lane() % 4; }

// Neighbouring elements that are read or written in one access.
template <class T, int count>
struct alignas(count * sizeof(T)) Pack {
  T at[count];
};

// Rows in shared memory. Sixteen spare bytes after each put neighbouring rows in different banks.
template <class T, int cols>
struct alignas(16) SharedRow {
  static constexpr int chunk = 16 / sizeof(T);  // Elements in the widest access.
  T at[cols + chunk];
};

// A 16 x cols matrix in a warp's registers, laid out as PTX's mma.m16n8 lays out its sums: in every
// block of 8 columns, a lane holds two neighbouring values of row quad() and two of row quad() + 8.
template <int cols>
struct WarpMatrix {
  static constexpr int rows = 16;
  static constexpr int blocks = cols / 8;
  float at[blocks][4] = {};

  // Calls body(half, column, value, the same value of each of `others`) for this lane's values.
  // The row is quad() + 8 * half.
  __device__ void each(auto body, auto&... others) {
#pragma unroll
    for (int block = 0; block < blocks; ++block) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        body(i / 2, (8 * block) + (2 * place_in_quad()) + (i % 2), at[block][i],
             others.at[block][i]...);
      }
    }
  }
};

// Over the four lanes that share a row.
__device__ inline float row_sum(float x) {
  x += __shfl_xor_sync(~0U, x, 1);
  return x + __shfl_xor_sync(~0U, x, 2);
}
__device__ inline float row_max(float x) {
  x = fmaxf(x, __shfl_xor_sync(~0U, x, 1));
  return fmaxf(x, __shfl_xor_sync(~0U, x, 2));
}

// Both kinds of products offer:
//   dots(a, b, out)        out [16, n] += a [16, size] b [n, size]^T
//   mix(weights, b, out)   out [16, size] += weights [16, n] b [n, size]
template <class T, int size>
struct PlainProducts {
  using Element = T;
  using Row = SharedRow<T, size>;
  static constexpr int width = size;

  template <int n>
  __device__ static void dots(const Row* a, const Row* b, WarpMatrix<n>& out) {
#pragma unroll 2
    for (int k = 0; k < size; k += 4) {
      const Pack<T, 4> left[2] = {load<4>(a[quad()], k), load<4>(a[quad() + 8], k)};
      out.each([&](int half, int column, float& sum) {
        const Pack<T, 4> right = load<4>(b[column], k);
#pragma unroll
        for (int i = 0; i < 4; ++i) sum += widen(left[half].at[i]) * widen(right.at[i]);
      });
    }
  }

  template <int n>
  __device__ static void mix(const WarpMatrix<n>& weights, const Row* b, WarpMatrix<size>& out) {
#pragma unroll 1
    for (int holder = 0; holder < 4; ++holder) {
#pragma unroll
      for (int held = 0; held < n / 4; ++held) {
        const float* const block = weights.at[held / 2];
        const float upper = __shfl_sync(~0U, block[held % 2], holder, 4);
        const float lower = __shfl_sync(~0U, block[2 + (held % 2)], holder, 4);
        const Row& row = b[(8 * (held / 2)) + (2 * holder) + (held % 2)];
#pragma unroll
        for (int j = 0; j < out.blocks; ++j) {
          const Pack<T, 2> pair = load<2>(row, (8 * j) + (2 * place_in_quad()));
#pragma unroll
          for (int i = 0; i < 4; ++i)
            out.at[j][i] += (i < 2 ? upper : lower) * widen(pair.at[i % 2]);
        }
      }
    }
  }

 private:
  template <int count>
  __device__ static Pack<T, count> load(const Row& row, int column) {
    return *reinterpret_cast<const Pack<T, count>*>(&row.at[column]);
  }
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800

// Older tensor cores lack these instructions.
template <class T, int size>
struct TensorProducts : PlainProducts<T, size> {};

#else

// With T = float, the factors are rounded to TF32. One instruction takes two chunks of each row.
template <class T, int size>
struct TensorProducts {
  using Element = T;
  using Row = SharedRow<T, size>;
  static constexpr int width = size;

  template <int n>
  __device__ static void dots(const Row* a, const Row* b, WarpMatrix<n>& out) {
#pragma unroll 4  // Any further, and so many loads are in flight that registers spill.
    for (int k = 0; k < size; k += 2 * Row::chunk) {
      const Fragment left = load<false>(a, k);
#pragma unroll
      for (int j = 0; j < out.blocks; j += 2) {
        const Fragment right = load<false>(b + (8 * j), k);
        multiply_add(left, right.x, right.z, out.at[j]);
        multiply_add(left, right.y, right.w, out.at[j + 1]);
      }
    }
  }

  template <int n>
  __device__ static void mix(const WarpMatrix<n>& weights, const Row* b, WarpMatrix<size>& out) {
    if constexpr (is_tf32) {
      // The instruction wants columns p and p + 4 from the lane that holds 2p and 2p + 1. The order
      // of a sum's terms is free, so b's rows are permuted to match.
#pragma unroll
      for (int k = 0; k < weights.blocks; ++k) {
        const float* const w = weights.at[k];
        const Fragment left{tf32(w[0]), tf32(w[2]), tf32(w[1]), tf32(w[3])};
        const Row* const rows = b + (8 * k) + (2 * place_in_quad());
#pragma unroll
        for (int j = 0; j < out.blocks; ++j) {
          const int column = (8 * j) + quad();
          multiply_add(left, tf32(rows[0].at[column]), tf32(rows[1].at[column]), out.at[j]);
        }
      }
    } else {
#pragma unroll
      for (int k = 0; k < weights.blocks; k += 2) {
        const float* const w = weights.at[k];
        const float* const next = weights.at[k + 1];
        const Fragment left{pack(w[0], w[1]), pack(w[2], w[3]), pack(next[0], next[1]),
                            pack(next[2], next[3])};
#pragma unroll
        for (int j = 0; j < out.blocks; j += 2) {
          const Fragment right = load<true>(b + (8 * k), 8 * j);
          multiply_add(left, right.x, right.y, out.at[j]);
          multiply_add(left, right.z, right.w, out.at[j + 1]);
        }
      }
    }
  }

 private:
  static constexpr bool is_tf32 = std::is_same_v<T, float>;

  // A lane's share of 16 rows by two chunks: upper left, lower left, upper right, lower right.
  using Fragment = uint4;

  __device__ static uint32_t tf32(float value) {
    uint32_t rounded = 0;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
    return rounded;
  }

  __device__ static uint32_t pack(float low, float high) {
    uint32_t pair = 0;
    if constexpr (std::is_same_v<T, BFloat16>) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
  }

  template <bool transposed>
  __device__ static Fragment load(const Row* rows, int column) {
    const T* const chunk = &rows[lane() % 16].at[column + (lane() / 16 * Row::chunk)];
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(chunk));
    Fragment f;
    if constexpr (transposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(f.x), "=r"(f.y), "=r"(f.z), "=r"(f.w)
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(f.x), "=r"(f.y), "=r"(f.z), "=r"(f.w)
                   : "r"(address)
                   : "memory");
    }
    if constexpr (is_tf32) {
      f = {tf32(float_of(f.x)), tf32(float_of(f.y)), tf32(float_of(f.z)), tf32(float_of(f.w))};
    }
    return f;
  }

// An asm statement takes only a literal.
#define LOCKSTEP_MMA(shape, type)                                                     \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))

  __device__ static void multiply_add(Fragment a, uint32_t b0, uint32_t b1, float (&sums)[4]) {
    if constexpr (is_tf32) {
      LOCKSTEP_MMA("m16n8k8", "tf32");
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      LOCKSTEP_MMA("m16n8k16", "bf16");
    } else {
      LOCKSTEP_MMA("m16n8k16", "f16");
    }
  }
#undef LOCKSTEP_MMA
};

#endif

}  // namespace lockstep
