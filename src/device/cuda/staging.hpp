// Copies between ordinary host memory and a GPU through a ring of pinned chunks. CUDA's own copies
// of unpinned memory may wait for the stream; these wait only when the whole ring is in flight.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace lockstep {

class Staging {
 public:
  explicit Staging(cudaStream_t stream);

  void upload(const std::byte* from, std::byte* to, size_t bytes);
  // The bytes reach `to` by the end of the next finish().
  void download(const std::byte* from, std::byte* to, size_t bytes);
  // Waits for the stream.
  void finish();

 private:
  static constexpr size_t chunk_bytes = size_t{4} << 20;

  struct Delivery {
    std::span<const std::byte> staged;
    std::byte* to;
  };

  struct Chunk {
    std::unique_ptr<void, decltype(&cudaFreeHost)> memory{nullptr, cudaFreeHost};
    std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> done{nullptr, cudaEventDestroy};
    size_t used = 0;
    std::vector<Delivery> deliveries;

    // Only when its copies are done.
    void empty_out();
  };

  // Room for the first of `bytes`, at least one.
  std::span<std::byte> take(size_t bytes);

  cudaStream_t stream_;
  std::array<Chunk, 4> chunks_;
  size_t current_ = 0;
};

}  // namespace lockstep
