// A stream on a GPU. Making one makes that GPU the calling thread's current device.
#include <cuda_runtime_api.h>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/device/cuda_calls.hpp"
#include "lockstep/device/stream.hpp"
#include "staging.hpp"

namespace lockstep {
namespace {

using StreamHandle = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

StreamHandle create_stream(int ordinal) {
  check_cuda(cudaSetDevice(ordinal), fmt::format("open GPU {}", ordinal));
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return {stream, cudaStreamDestroy};
}

class CudaStream final : public Stream {
 public:
  explicit CudaStream(int ordinal)
      : ordinal_(ordinal), stream_(create_stream(ordinal)), staging_(stream_.get()) {}
  // Copies in flight still use the staging memory.
  ~CudaStream() override { cudaStreamSynchronize(stream_.get()); }

  Space space() const override { return Space::cuda; }
  void* native() const override { return stream_.get(); }

  std::string device_name() const override {
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, ordinal_), "describe the GPU");
    return properties.name;
  }

  void* allocate(size_t bytes, std::string_view label) override {
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) throw_out_of_memory(bytes, label);
    check_cuda(status, "allocate memory");
    std::unique_ptr<void, decltype(&cudaFree)> memory(data, cudaFree);
    check_cuda(cudaMemsetAsync(data, 0, bytes, stream_.get()), "clear memory");
    return memory.release();
  }

  void release(void* data, size_t /*bytes*/) noexcept override {
    cudaStreamSynchronize(stream_.get());
    cudaFree(data);
  }

  void copy(const Tensor& from, const Tensor& to) override {
    check_copy(from, to);
    if (to.count() == 0) return;
    if (from.space == Space::cuda && to.space == Space::cuda) {
      check_cuda(
          cudaMemcpyAsync(to.data, from.data, to.bytes(), cudaMemcpyDeviceToDevice, stream_.get()),
          "copy within the GPU");
    } else if (to.space == Space::cuda) {
      staging_.upload(from.as<std::byte>(), to.as<std::byte>(), to.bytes());
    } else if (from.space == Space::cuda) {
      staging_.download(from.as<std::byte>(), to.as<std::byte>(), to.bytes());
    } else {
      throw RunError("a GPU's stream cannot copy from host memory to host memory");
    }
  }

  void zero(const Tensor& tensor) override {
    if (tensor.count() == 0) return;
    check_cuda(cudaMemsetAsync(tensor.data, 0, tensor.bytes(), stream_.get()), "clear memory");
  }

  void synchronize() override { staging_.finish(); }

 private:
  [[noreturn]] void throw_out_of_memory(size_t bytes, std::string_view label) const {
    cudaGetLastError();  // Clears it: the GPU is still usable.
    size_t free = 0;
    size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "measure the free memory");
    const auto shown = [](size_t size) { return format_bytes(static_cast<int64_t>(size)); };
    throw RunError("out of memory on GPU {} ({}): needed {} for {}, and {} of {} is free", ordinal_,
                   device_name(), shown(bytes), label, shown(free), shown(total));
  }

  int ordinal_;
  StreamHandle stream_;
  Staging staging_;
};

}  // namespace

int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

std::unique_ptr<Stream> make_cuda_stream(int ordinal) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw InputError("no GPU can be used: this node has no NVIDIA driver for CUDA {}",
                     CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess) throw InputError("no GPU can be used: {}", cudaGetErrorString(status));
  if (ordinal < 0 || ordinal >= count) {
    throw InputError("there is no GPU {}: this process sees {}", ordinal, counted(count, "GPU"));
  }
  return std::make_unique<CudaStream>(ordinal);
}

}  // namespace lockstep
