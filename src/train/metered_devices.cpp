#include "metered_devices.hpp"

#include <array>

#include "lockstep/base/progress.hpp"
#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/kernel.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {
namespace {

constexpr double large_product = 1e9;

// The rows of a batch differ from step to step, so only the other two sizes name a product.
std::string product_name(const Product& product) {
  if (product.transpose_a) {
    return fmt::format("product, weight gradient {} x {}", product.out.rows, product.out.cols);
  }
  return fmt::format("product, {} {} to {}", product.transpose_b ? "forward" : "backward",
                     product.depth(), product.out.cols);
}

class MeteredLauncher final : public Launcher {
 public:
  MeteredLauncher(Launcher& inner, OpTimes& times)
      : Launcher(inner.stream()), inner_(inner), times_(times) {}

  std::string describe() const override { return inner_.describe(); }
  void require(DType dtype) const override { inner_.require(dtype); }

  void launch(const Kernel& kernel) override {
    const auto name = [&] {
      return std::visit([](const auto& functor) { return functor.label; }, kernel.functor);
    };
    note(OpKind::kernel, 0, name, [&] { inner_.launch(kernel); });
  }
  void multiply(const Product& product) override {
    const auto name = [&] { return product_name(product); };
    const Stopwatch clock;
    note(OpKind::product, product.flops(), name, [&] { inner_.multiply(product); });
    const bool is_done = stream().space() == Space::host || times_.is_timing();
    if (is_done && product.a.dtype == DType::f32 && product.flops() > large_product) {
      times_.best_rate = std::max(times_.best_rate, product.flops() / clock.seconds());
    }
  }
  void attend(const Attention& attention) override {
    const auto name = [] { return "attention, forward"; };
    note(OpKind::attention, attention.flops(), name, [&] { inner_.attend(attention); });
  }
  void attend_backward(const Attention& attention, const AttentionGradients& gradients) override {
    const auto name = [] { return "attention, backward"; };
    note(OpKind::attention, 2 * attention.flops(), name,
         [&] { inner_.attend_backward(attention, gradients); });
  }

 private:
  void note(OpKind kind, double flops, const auto& name, const auto& work) {
    if (times_.in_step) times_.flops += flops;
    if (!times_.is_timing()) return work();
    stream().synchronize();
    const Stopwatch clock;
    work();
    stream().synchronize();
    times_.add(name(), {.kind = kind, .seconds = clock.seconds(), .flops = flops});
  }

  Launcher& inner_;
  OpTimes& times_;
};

class MeteredCollectives final : public Collectives {
 public:
  MeteredCollectives(Collectives& inner, const Communicator& ranks, OpTimes& times)
      : inner_(inner), ranks_(ranks), times_(times) {}
  MeteredCollectives(std::unique_ptr<Collectives> inner, const Communicator& ranks, OpTimes& times)
      : owned_(std::move(inner)), inner_(*owned_), ranks_(ranks), times_(times) {}

  void reduce_scatter(const Tensor& values) override {
    exchange("reduce-scatter", values, [&] { inner_.reduce_scatter(values); });
  }
  void all_gather(const Tensor& values) override {
    exchange("all-gather", values, [&] { inner_.all_gather(values); });
  }
  // Only two ranks take part, and it is nearly all a wait for the other.
  void transfer(const Transfer& transfer) override {
    if (!times_.is_timing()) return inner_.transfer(transfer);
    note("transfers between stages", {.kind = OpKind::waiting}, [&] { inner_.transfer(transfer); });
  }
  std::unique_ptr<Collectives> among(const Communicator& ranks) const override {
    return std::make_unique<MeteredCollectives>(inner_.among(ranks), ranks, times_);
  }
  void wait() override { inner_.wait(); }
  void abort() noexcept override { inner_.abort(); }

 private:
  void exchange(const char* name, const Tensor& values, const std::function<void()>& work) {
    if (!times_.is_timing() || ranks_.size() == 1) return work();
    note("slower ranks", {.kind = OpKind::waiting}, [&] {
      std::array<double, 1> nothing{};
      ranks_.sum(nothing);
    });
    note(name, {.kind = OpKind::communication, .bytes = static_cast<double>(values.bytes())}, work);
  }

  void note(const char* name, OpTime call, const std::function<void()>& work) {
    const Stopwatch clock;
    work();
    inner_.wait();
    call.seconds = clock.seconds();
    times_.add(name, call);
  }

  std::unique_ptr<Collectives> owned_;
  Collectives& inner_;
  const Communicator& ranks_;
  OpTimes& times_;
};

}  // namespace

std::unique_ptr<Launcher> metered(Launcher& launcher, OpTimes& times) {
  return std::make_unique<MeteredLauncher>(launcher, times);
}

std::unique_ptr<Collectives> metered(Collectives& collectives, const Communicator& ranks,
                                     OpTimes& times) {
  return std::make_unique<MeteredCollectives>(collectives, ranks, times);
}

}  // namespace lockstep
