#include "cublas.hpp"
#include "cuda_kernels.hpp"
#include "lockstep/base/activity.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/device/kokkos_tools.hpp"
#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/kernel.hpp"
#include "milestones.hpp"

namespace lockstep {
namespace {

int major_capability() {
  int device = 0;
  int major = 0;
  check_cuda(cudaGetDevice(&device), "name the current GPU");
  check_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
             "describe the GPU");
  return major;
}

class CudaLauncher final : public Launcher {
 public:
  CudaLauncher(Stream& stream, bool tf32) : Launcher(stream), tf32_(tf32) {
    if (tf32 && before_ampere_) {
      throw InputError("the {} has no TF32; leave --tf32 out", stream.device_name());
    }
  }

  std::string describe() const override {
    return fmt::format("CUDA {} kernels{}, cuBLAS products{}", CUDART_VERSION / 1000,
                       kokkos_launch_ ? " on Kokkos" : "", tf32_ ? " with TF32" : "");
  }

  void require(DType dtype) const override {
    if (dtype == DType::bf16 && before_ampere_) {
      throw InputError("the {} has no bf16; use --fp16 instead of --bf16", stream().device_name());
    }
  }

  void launch(const Kernel& kernel) override {
    if (kokkos_launch_) {
      queue([&] { kokkos_launch_(kernel); });  // Kokkos labels and checks its own launches.
      return;
    }
    run(std::visit([](const auto& functor) { return functor.label; }, kernel.functor),
        [&] { cuda_launch(native(), kernel); });
  }

  void multiply(const Product& product) override {
    require(product.a.dtype);
    if (product.out.count() > 0 && product.depth() > 0) {
      const LabelledKernel labelled("product");
      queue([&] { cublas_.multiply(product, tf32_); });
    } else if (!product.add) {
      stream().zero(product.out);
    }
  }

  void attend(const Attention& attention) override {
    check_head_size(attention);
    run("attention_forward", [&] { cuda_attend(native(), tf32_, attention); });
  }

  void attend_backward(const Attention& attention, const AttentionGradients& gradients) override {
    check_head_size(attention);
    run("attention_backward", [&] { cuda_attend_backward(native(), tf32_, attention, gradients); });
  }

 private:
  cudaStream_t native() const { return static_cast<cudaStream_t>(stream().native()); }

  // A launch waits when the queue is full, perhaps behind a collective.
  void queue(const auto& enqueue) {
    const Waiting waiting("the GPU", this_ranks_activity().gpu_peers);
    enqueue();
    milestones_.note_launch();
  }

  void run(const char* label, const auto& enqueue) {
    const LabelledKernel labelled(label);
    queue([&] {
      enqueue();
      const cudaError_t status = cudaGetLastError();
      if (status != cudaSuccess) check_cuda(status, fmt::format("launch {}", label));
    });
  }

  static void check_head_size(const Attention& attention) {
    if (attention.head_size > largest_cuda_head) {
      throw InputError(
          "the model's attention heads have size {}, and on a GPU they can have at most {}; "
          "pass --use_cpu",
          attention.head_size, largest_cuda_head);
    }
  }

  bool tf32_;
  bool before_ampere_ = major_capability() < 8;
  Cublas cublas_{native()};
  Milestones milestones_{stream()};
  std::function<void(const Kernel&)> kokkos_launch_ = make_kokkos_launch(native());
};

}  // namespace

std::unique_ptr<Launcher> make_cuda_launcher(Stream& stream, bool tf32) {
  if (stream.space() != Space::cuda) throw RunError("GPU kernels need a GPU's stream");
  return std::make_unique<CudaLauncher>(stream, tf32);
}

}  // namespace lockstep
