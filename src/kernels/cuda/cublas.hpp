// Matrix products on a GPU, through a cuBLAS that is found at run time.
#pragma once

#include <cublas_v2.h>

#include "lockstep/device/cuda_calls.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {

class Cublas {
 public:
  explicit Cublas(cudaStream_t stream);

  // No size may be 0.
  void multiply(const Product& product, bool tf32) const;

 private:
  template <class Function>
  using Entry = GpuLibrary::Entry<Function>;

  void check(cublasStatus_t status, std::string_view action) const;

  GpuLibrary library_;
  Entry<decltype(cublasGetStatusString)> status_string_{library_, "cublasGetStatusString"};
  Entry<decltype(cublasGemmEx_64)> gemm_{library_, "cublasGemmEx_64"};
  std::unique_ptr<cublasContext, Entry<decltype(cublasDestroy_v2)>> handle_{
      nullptr, {library_, "cublasDestroy_v2"}};
};

}  // namespace lockstep
