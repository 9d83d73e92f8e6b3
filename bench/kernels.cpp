// Times the kernels of one roberta-base layer, on each instruction set and on a GPU if there is
// one. Names are kernel/launcher/type/tokens, for --benchmark_filter.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <array>
#include <functional>
#include <numeric>
#include <vector>

#include "lockstep/base/error.hpp"
#include "lockstep/device/buffer.hpp"
#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/kernel.hpp"
#include "lockstep/kernels/launcher.hpp"
#include "lockstep/kernels/product.hpp"

namespace lockstep {
namespace {

constexpr int hidden = 768;
constexpr int inner = 3072;
constexpr int heads = 12;
constexpr int64_t layer_parameters = 7087872;
// Lengths like those of SQuAD's windows; eight of them make 1,376 tokens.
constexpr std::array lengths{121, 164, 143, 298, 97, 186, 212, 155};

struct Setting {
  std::string name;
  bool gpu = false;
  InstructionSet set = InstructionSet::baseline;
  DType dtype = DType::f32;
  bool tf32 = false;
  int sequences = 0;
};

// A device, a batch on it, and memory for one benchmark.
class Bench {
 public:
  Bench(benchmark::State& state, const Setting& setting)
      : state_(state),
        dtype_(setting.dtype),
        stream_(setting.gpu ? make_cuda_stream(0) : make_host_stream()),
        launcher_(setting.gpu ? make_cuda_launcher(*stream_, setting.tf32)
                              : make_host_launcher(*stream_, setting.set, HostLoops::openmp)) {
    std::vector<int32_t> examples;
    std::vector<int32_t> positions;
    for (int i = 0; i < setting.sequences; ++i) {
      for (int position = 0; position < lengths.at(i % lengths.size()); ++position) {
        examples.push_back(i);
        positions.push_back(position);
      }
      offsets_.push_back(static_cast<int32_t>(examples.size()));
    }
    sequences_ = {offsets_, put(host_view(offsets_)).as<int32_t>()};
    dropout_ = {0.1F, RandomKey(1), put(host_view(examples)).as<int32_t>(),
                put(host_view(positions)).as<int32_t>()};
  }

  Launcher& launcher() { return *launcher_; }
  DType dtype() const { return dtype_; }
  int64_t tokens() const { return sequences_.tokens(); }
  const Sequences& sequences() const { return sequences_; }
  const Dropout& dropout() const { return dropout_; }

  // Not zeros, on which a GPU draws less power and runs faster.
  Tensor random(int64_t rows, int64_t cols, DType dtype, float lowest = -1) {
    const RandomKey key(buffers_.size());
    std::vector<float> wide(rows * cols);
    for (uint32_t i = 0; i < wide.size(); ++i) wide[i] = lowest + (2 * key.uniform(i));
    std::vector<std::byte> stored(wide.size() * size_of(dtype));
    convert(wide.data(), DType::f32, stored.data(), dtype, rows * cols);
    return put({stored.data(), dtype, Space::host, rows, cols});
  }
  Tensor random(int64_t rows, int64_t cols) { return random(rows, cols, dtype_); }

  // `amount` is the operations or bytes of one call. A GPU is waited for only after many calls, as
  // in a training step.
  void time(const char* rate, double amount, const std::function<void()>& call) {
    const int calls = stream_->space() == Space::cuda ? 100 : 1;
    call();
    stream_->synchronize();
    while (state_.KeepRunningBatch(calls)) {
      for (int i = 0; i < calls; ++i) call();
      stream_->synchronize();
    }
    state_.counters[rate] = {amount, benchmark::Counter::kIsIterationInvariantRate};
  }

  // Times the kernel make(T{}), which must move `passes` times the bytes of `tensor`.
  void time_kernel(int passes, const Tensor& tensor, const auto& make) {
    with_float_type(dtype_, [&](auto element) {
      const Kernel kernel{make(element)};
      time("bytes", static_cast<double>(passes * tensor.bytes()),
           [&] { launcher_->launch(kernel); });
    });
  }

 private:
  Tensor put(const Tensor& host) {
    const Tensor tensor =
        buffers_.emplace_back(*stream_, host.dtype, host.count(), "bench").tensor();
    stream_->copy(host, tensor);
    return tensor.shaped(host.rows, host.cols);
  }

  benchmark::State& state_;
  DType dtype_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Launcher> launcher_;
  std::vector<Buffer> buffers_;
  std::vector<int32_t> offsets_{0};
  Sequences sequences_;
  Dropout dropout_;
};

void time_product(Bench& b, const Product& product) {
  b.time("FLOP", product.flops(), [&] { b.launcher().multiply(product); });
}

void product_forward(Bench& b) {
  time_product(b, {.a = b.random(b.tokens(), hidden),
                   .b = b.random(inner, hidden),
                   .out = b.random(b.tokens(), inner),
                   .transpose_b = true});
}

void product_input_gradient(Bench& b) {
  time_product(
      b, {b.random(b.tokens(), inner), b.random(inner, hidden), b.random(b.tokens(), hidden)});
}

void product_weight_gradient(Bench& b) {
  time_product(b, {.a = b.random(b.tokens(), inner),
                   .b = b.random(b.tokens(), hidden),
                   .out = b.random(inner, hidden, DType::f32),
                   .transpose_a = true,
                   .add = true});
}

// One of the query, key and value that lie side by side in `fused`.
HeadRows third_of(const Tensor& fused, int64_t index) {
  return {fused.slice({index * hidden, (index + 1) * hidden}).data, fused.cols};
}

Attention attention_of(Bench& b) {
  const Tensor qkv = b.random(b.tokens(), int64_t{3} * hidden);
  return {.dtype = b.dtype(),
          .queries = b.sequences(),
          .keys = b.sequences(),
          .heads = heads,
          .key_heads = heads,
          .head_size = hidden / heads,
          .scale = 0.125F,
          .dropout = b.dropout(),
          .query = third_of(qkv, 0),
          .key = third_of(qkv, 1),
          .value = third_of(qkv, 2),
          .out = {b.random(b.tokens(), hidden).data, hidden},
          .log_sums = b.random(b.tokens(), heads, DType::f32).as<float>()};
}

void attention_forward(Bench& b) {
  const Attention attention = attention_of(b);
  b.time("FLOP", attention.flops(), [&] { b.launcher().attend(attention); });
}

void attention_backward(Bench& b) {
  const Attention attention = attention_of(b);
  const Tensor d_qkv = b.random(b.tokens(), int64_t{3} * hidden);
  const AttentionGradients gradients{{b.random(b.tokens(), hidden).data, hidden},
                                     third_of(d_qkv, 0),
                                     third_of(d_qkv, 1),
                                     third_of(d_qkv, 2),
                                     b.random(b.tokens(), heads, DType::f32).as<float>()};
  b.launcher().attend(attention);
  b.time("FLOP", 2.5 * attention.flops(),
         [&] { b.launcher().attend_backward(attention, gradients); });
}

void norm_forward(Bench& b) {
  const Tensor values = b.random(b.tokens(), hidden);
  b.time_kernel(4, values, [&]<class T>(T) {
    return NormForward<T>{b.tokens(),
                          hidden,
                          values.as<T>(),
                          b.random(b.tokens(), hidden).as<T>(),
                          b.dropout(),
                          b.random(1, hidden).as<T>(),
                          b.random(1, hidden).as<T>(),
                          1e-5F,
                          b.random(b.tokens(), hidden).as<T>(),
                          b.random(b.tokens(), 1, DType::f32).as<float>()};
  });
}

void norm_backward(Bench& b) {
  const auto rows = [&] { return b.random(b.tokens(), hidden); };
  const Tensor d_out = rows();
  b.time_kernel(4, d_out, [&]<class T>(T) {
    return NormBackward<T>{b.tokens(),
                           hidden,
                           d_out.as<T>(),
                           rows().as<T>(),
                           b.random(b.tokens(), 1, DType::f32).as<float>(),
                           b.random(1, hidden).as<T>(),
                           b.dropout(),
                           rows().as<T>(),
                           rows().as<T>()};
  });
}

// The kernel works in place. Negative biases keep its values from growing or vanishing.
void gelu(Bench& b) {
  const Tensor values = b.random(b.tokens(), inner);
  b.time_kernel(3, values, [&]<class T>(T) {
    return BiasActivation<T>{b.tokens(),       inner,
                             values.as<T>(),   b.random(1, inner, b.dtype(), -2.5F).as<T>(),
                             Activation::gelu, b.random(b.tokens(), inner).as<T>()};
  });
}

void bias_gradient(Bench& b) {
  const Tensor values = b.random(b.tokens(), hidden);
  const Tiles tiles{b.tokens(), hidden};
  auto* const partials = b.random(tiles.blocks(), hidden, DType::f32).as<float>();
  auto* const total = b.random(1, hidden, DType::f32).as<float>();
  with_float_type(b.dtype(), [&]<class T>(T) {
    b.time("bytes", static_cast<double>(values.bytes()), [&] {
      b.launcher().launch({PartialColumnSums<T>{tiles.count(), tiles, values.as<T>(), partials}});
      b.launcher().launch({AddPartials{hidden, tiles.blocks(), partials, total}});
    });
  });
}

// The step zeroes the gradient; the coupled decay gives the later calls one.
void adamw(Bench& b) {
  const auto state = [&] { return b.random(1, layer_parameters, DType::f32, 0.5F).as<float>(); };
  const Kernel step{AdamUpdate{layer_parameters, state(), state(), state(), state(), 1, 0.01F, 1,
                               0.1F, 0.999F, 0.001F, 1e-7F, 1, 1e-8F}};
  b.time("bytes", 8.0 * sizeof(float) * layer_parameters, [&] { b.launcher().launch(step); });
}

std::vector<Setting> settings() {
  constexpr std::array names{"portable", "avx2", "avx512"};
  std::vector<Setting> all;
  for (const InstructionSet set : instruction_sets()) {
    all.push_back({.name = names.at(static_cast<size_t>(set)) + std::string("/f32"), .set = set});
  }
  if (count_gpus() > 0) {
    all.push_back({.name = "gpu/f32", .gpu = true});
    all.push_back({.name = "gpu/tf32", .gpu = true, .tf32 = true});
    all.push_back({.name = "gpu/bf16", .gpu = true, .dtype = DType::bf16});
    all.push_back({.name = "gpu/f16", .gpu = true, .dtype = DType::f16});
  }
  return all;
}

void add(const std::string& name, void (*body)(Bench&), const Setting& setting) {
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 try {
                                   Bench bench(state, setting);
                                   body(bench);
                                 } catch (const Error& error) {
                                   state.SkipWithError(error.what());
                                 }
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_all() {
  struct Timed {
    const char* name;
    void (*body)(Bench&);
    bool multiplies = false;  // Only then does TF32 differ from f32.
  };
  for (const Timed& timed : {Timed{"product_forward", product_forward, true},
                             {"product_input_gradient", product_input_gradient, true},
                             {"product_weight_gradient", product_weight_gradient, true},
                             {"attention_forward", attention_forward, true},
                             {"attention_backward", attention_backward, true},
                             {"norm_forward", norm_forward},
                             {"norm_backward", norm_backward},
                             {"gelu", gelu},
                             {"bias_gradient", bias_gradient}}) {
    for (Setting setting : settings()) {
      if (setting.tf32 && !timed.multiplies) continue;
      for (const int rounds : {1, 4}) {
        setting.sequences = rounds * static_cast<int>(lengths.size());
        const int tokens = rounds * std::accumulate(lengths.begin(), lengths.end(), 0);
        add(fmt::format("{}/{}/{}", timed.name, setting.name, tokens), timed.body, setting);
      }
    }
  }
  for (Setting setting : settings()) {
    setting.sequences = 1;
    if (setting.dtype == DType::f32 && !setting.tf32) add("adamw/" + setting.name, adamw, setting);
  }
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return lockstep::exit_bad_input;
  lockstep::add_all();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
