// ZeRO's stages and pipelines against each other, on a language model whose batches are uneven or
// empty.
#include <fmt/ranges.h>

#include "lockstep/models/tuning.hpp"
#include "lockstep/models/weights.hpp"
#include "lockstep/parallel/executor.hpp"
#include "parallel/ranks_rig.hpp"

namespace lockstep::testing {
namespace {

constexpr int micro_batches = 3;

class TracedCollectives final : public Collectives {
 public:
  explicit TracedCollectives(Collectives& real) : real_(real) {}

  void reduce_scatter(const Tensor& values) override {
    note("reduce_scatter", values);
    real_.reduce_scatter(values);
  }
  void all_gather(const Tensor& values) override {
    note("all_gather", values);
    real_.all_gather(values);
  }
  void wait() override {
    trace_ += "wait\n";
    real_.wait();
  }
  const std::string& trace() const { return trace_; }

 private:
  void note(std::string_view name, const Tensor& values) {
    trace_ += fmt::format("{} of {} {}\n", name, values.count(), name_of(values.dtype));
  }

  Collectives& real_;
  std::string trace_;
};

struct Variant {
  std::string family;
  TuningOptions tuning;
};

std::vector<Variant> variants() {
  return {{"llama-tied", {}},
          {"llama-untied", {}},
          {"llama-tied", {.lora_r = 2, .lora_dropout = 0.2}},
          {"llama-untied", {.freeze = {"embed_tokens", "layers.0", "k_proj"}}}};
}

Model model_of(const Variant& variant) {
  Model model = fixture_model(variant.family, "attention_dropout=0.1");
  tune(model, variant.tuning);
  return model;
}

// The sequences of a step whose place, drawn from `key`, is `place`; a place below 0 takes all.
Batch sequences_at(int64_t place, int64_t places, RandomKey key, const ModelLimits& limits) {
  Batch batch;
  int64_t id = 0;
  for (const int length : {9, 2, 17, 5, 3}) {
    const RandomKey tokens(++id);
    if (place >= 0 && key.bits(id) % places != place) continue;
    for (int i = 0; i < length; ++i) {
      batch.tokens.push_back(static_cast<int32_t>(tokens.bits(i) % limits.vocabulary));
      batch.labels.push_back(static_cast<int32_t>(tokens.bits(i + 1) % limits.vocabulary));
    }
    batch.offsets.push_back(static_cast<int32_t>(batch.tokens.size()));
    batch.example_ids.push_back(id);
  }
  return batch;
}

struct Outcome {
  std::vector<double> curve;  // Losses and gradient norms.
  Tensors weights;
  std::string trace;
};

class ZeroTest : public RanksTest {
 protected:
  // Three steps and an evaluation. `scatter` decides which micro-batch of which rank gets what.
  Outcome train(const Variant& variant, const ParallelOptions& options, uint64_t scatter,
                const std::vector<int>& starts = {0}) const {
    Model model = model_of(variant);
    std::optional<Pipeline> pipeline;
    if (starts.size() > 1) pipeline.emplace(world(), worker().collectives, model, starts);
    const Worker placed = pipeline ? worker().in(*pipeline) : worker();
    TracedCollectives traced(placed.collectives);
    const Worker tracing{world(), placed.launcher, traced, placed.side, placed.pipeline};
    const Communicator& replicas = tracing.replicas();
    ModelState state(model, tracing, options, Optimizer({.epsilon = 1e-3, .weight_decay = 0.1}));
    const Batch all = sequences_at(-1, 1, {}, model.limits);
    const PassCost cost = dry_run(model, all, {.training = true}, options.gradient_checkpointing,
                                  state.layout().pipeline);
    const PassCost inferring = dry_run(model, all, {}, false, state.layout().pipeline);
    const PassCost either{std::max(cost.activation_bytes, inferring.activation_bytes),
                          std::max(cost.carried_bytes, inferring.carried_bytes)};
    Executor executor(model, state, tracing, {either, all.sequences(), micro_batches, cost});
    fill(state.base_shards());
    fill(state.weight_shards());
    state.share_weights();

    Outcome outcome;
    std::vector<Batch> batches(micro_batches);
    for (int64_t step = 1; step <= 3; ++step) {
      for (int i = 0; i < micro_batches; ++i) {
        batches[i] = sequences_at((replicas.rank() * micro_batches) + i,
                                  replicas.size() * int64_t{micro_batches},
                                  RandomKey(scatter).child(step), model.limits);
      }
      const StepResult result =
          executor.compute_gradients(batches, std::ssize(all.tokens), RandomKey(step));
      state.update({step, 1e-2, result.gradient_norm});
      outcome.curve.insert(outcome.curve.end(), {result.loss, result.gradient_norm});
    }
    const std::vector<float> losses = executor.infer(batches.front()).losses;
    EXPECT_EQ(std::ssize(losses), executor.has_outputs() ? batches.front().sequences() : 0);
    for (const Shard& shard : state.weight_shards()) outcome.weights[shard.name] = whole(shard);
    outcome.trace = traced.trace();
    return outcome;
  }

  static void expect_alike(const Outcome& got, const Outcome& wanted) {
    for (size_t i = 0; i < wanted.curve.size(); ++i) {
      EXPECT_NEAR(got.curve[i] / wanted.curve[i], 1, 1e-5);
    }
    for (const auto& [name, values] : wanted.weights) {
      EXPECT_LE(largest_difference(got.weights.at(name), values), 1e-6) << name;
    }
  }

 private:
  // Every rank's part of a tensor, joined. A tied copy must equal what is saved.
  std::vector<float> whole(const Shard& shard) const {
    const std::vector<float> mine = device().fetch(shard.values);
    const std::string bytes(reinterpret_cast<const char*>(mine.data()), 4 * mine.size());
    std::string joined;
    for (const std::string& part : world().all_gather(shard.is_copy ? "" : bytes)) joined += part;
    EXPECT_TRUE(joined.substr(4 * shard.first, bytes.size()) == bytes) << shard.name;
    std::vector<float> values(joined.size() / 4);
    joined.copy(reinterpret_cast<char*>(values.data()), joined.size());
    return values;
  }

  void fill(const std::vector<Shard>& shards) const {
    for (const Shard& shard : shards) {
      std::vector<float> values(shard.values.count());
      initialize(*shard.slot, RandomKey(5), shard.first, values);
      std::vector<float> stored(values.size());
      const Tensor staged{stored.data(), shard.values.dtype, Space::host, 1, std::ssize(values)};
      convert(values.data(), DType::f32, staged.data, staged.dtype, staged.count());
      device().stream->copy(staged, shard.values);
    }
  }
};

TEST_P(ZeroTest, EveryStageGivesTheSameCurveAndWeightsHoweverTheBatchIsSplit) {
  for (const Variant& variant : variants()) {
    const Outcome wanted = train(variant, {}, 0);
    EXPECT_LT(wanted.curve[4], wanted.curve[0]);
    for (const int stage : {1, 2, 3}) {
      SCOPED_TRACE(fmt::format("{}, stage {}", variant.family, stage));
      expect_alike(train(variant, {stage}, stage), wanted);
    }
  }
}

TEST_P(ZeroTest, OnSeveralRanksEveryPipelineGivesTheSameCurveAndWeights) {
  int64_t layouts = 0;
  for (const Variant& variant : variants()) {
    const Outcome wanted = train(variant, {}, 0);
    for (const std::vector<int>& starts : std::vector<std::vector<int>>{
             {0, 1}, {0, 2}, {0, 3}, {0, 1, 2}, {0, 1, 3}, {0, 2, 3}, {0, 1, 2, 3}}) {
      if (world().size() % starts.size() != 0) continue;
      ++layouts;
      const ParallelOptions options{.zero_stage = layouts % 4,
                                    .gradient_checkpointing = layouts % 3 == 0};
      SCOPED_TRACE(fmt::format("{}, from units {}, ZeRO stage {}", variant.family,
                               fmt::join(starts, " "), options.zero_stage));
      expect_alike(train(variant, options, layouts, starts), wanted);
    }
  }
  EXPECT_GT(layouts, 0);
}

TEST_P(ZeroTest, RecomputationChangesNoBit) {
  for (const Variant& variant : variants()) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      const Outcome kept = train(variant, {3, dtype}, 1);
      const Outcome recomputed = train(variant, {3, dtype, /*gradient_checkpointing=*/true}, 1);
      EXPECT_EQ(recomputed.curve, kept.curve);
      EXPECT_TRUE(recomputed.weights == kept.weights);
    }
  }
}

TEST_P(ZeroTest, AllRanksMakeTheSameCollectivesWhateverTheirBatchesHold) {
  for (const Variant& variant : variants()) {
    for (const int stage : {0, 1, 2, 3}) {
      SCOPED_TRACE(fmt::format("{}, stage {}", variant.family, stage));
      const ParallelOptions options{stage, stage % 2 == 0 ? DType::f32 : DType::bf16};
      const std::string trace = train(variant, options, 1).trace;
      EXPECT_NE(trace.find("reduce_scatter"), std::string::npos);
      EXPECT_EQ(std::ranges::count(world().all_gather(trace), trace), world().size());
      EXPECT_EQ(train(variant, options, 2).trace, trace);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ZeroTest, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::testing
