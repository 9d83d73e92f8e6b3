#include "lockstep/base/error.hpp"
#include "parallel/rig.hpp"

namespace lockstep::testing {
namespace {

double dot(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Half along the gradient, so that the slope is large, and half at random, so that it also shows
// what the gradient lacks.
std::vector<float> direction_near(const std::vector<float>& gradient, RandomKey key) {
  const double length = std::sqrt(dot(gradient, gradient));
  const double spread = 1 / std::sqrt(gradient.size());
  std::vector<float> direction(gradient.size());
  for (size_t i = 0; i < direction.size(); ++i) {
    direction[i] = static_cast<float>((gradient[i] / (length + 1e-12)) + (spread * key.normal(i)));
  }
  return direction;
}

class UnitRunnerTest : public ::testing::TestWithParam<Hardware> {
 protected:
  void SetUp() override {
    if (GetParam() == Hardware::gpu && count_gpus() == 0) GTEST_SKIP() << "it needs a GPU";
  }
};

TEST_P(UnitRunnerTest, GradientsUnderDropoutMatchFiniteDifferences) {
  constexpr float step = 5e-3F;
  const Device device(GetParam());
  for (const std::string family : {"roberta", "distilbert"}) {
    Model model = fixture_model(family, all_dropout(family));
    const Batch batch = random_batch({9, 2, 17}, model.limits);
    const Tensors weights = read_tensors(fixture_of(family));
    const RandomKey key(3);
    uint64_t draws = 0;
    for (const auto& entry : differentiate(device, model, weights, batch, key).gradients) {
      const std::vector<float>& gradient = entry.second;
      const std::vector<float> direction = direction_near(gradient, RandomKey(++draws));
      const auto loss_at = [&](float distance) {
        Tensors moved = weights;
        std::vector<float>& values = moved.at(entry.first);
        for (size_t i = 0; i < values.size(); ++i) values[i] += distance * direction[i];
        return differentiate(device, model, moved, batch, key).loss;
      };
      // The constant covers the rounding of two f32 losses, divided by the step.
      EXPECT_NEAR((loss_at(step) - loss_at(-step)) / (2 * step), dot(gradient, direction),
                  (2e-3 * std::sqrt(dot(gradient, gradient))) + 2e-4)
          << entry.first;
    }
  }
}

TEST_P(UnitRunnerTest, EachKindOfDropoutFollowsTheKeyAndTheExample) {
  const Device device(GetParam());
  for (const auto& [family, rate] : {std::pair{"bert", "hidden_dropout_prob=0.2"},
                                     {"bert", "attention_probs_dropout_prob=0.2"},
                                     {"distilbert", "dropout=0.2"},
                                     {"distilbert", "attention_dropout=0.2"},
                                     {"distilbert", "qa_dropout=0.2"}}) {
    SCOPED_TRACE(rate);
    Model model = fixture_model(family, rate);
    const Tensors weights = read_tensors(fixture_of(family));
    Batch batch = random_batch({11}, model.limits);
    const Derivatives first = differentiate(device, model, weights, batch, RandomKey(1));
    EXPECT_TRUE(differentiate(device, model, weights, batch, RandomKey(1)).gradients ==
                first.gradients);
    EXPECT_NE(differentiate(device, model, weights, batch, RandomKey(2)).loss, first.loss);
    batch.example_ids = {5};
    EXPECT_NE(differentiate(device, model, weights, batch, RandomKey(1)).loss, first.loss);
  }
}

TEST_P(UnitRunnerTest, TakesExactlyTheMemoryThatTheDryRunCounted) {
  const Device device(GetParam());
  Model model = fixture_model("bert", all_dropout("bert"));
  const Batch batch = random_batch({30, 7}, model.limits);
  const Buffer zeros(*device.stream, DType::f32, (2 * model.parameter_count()) + 2, "zeros");
  Tensor left = zeros.tensor();
  const auto take = [&](int64_t count) {
    return std::exchange(left, left.slice({count, left.count()})).slice({0, count});
  };
  for (const auto& group : model.groups) {
    group->weights = take(group->size());
    group->gradients = take(group->size());
  }
  const int units = static_cast<int>(model.units.size());
  for (const bool training : {false, true}) {
    const auto run = [&](const PassCost& capacity) {
      UnitRunner runner(model, *device.launcher, capacity);
      runner.begin(batch, {.training = training, .losses = left});
      for (int unit = 0; unit < units; ++unit) runner.forward(unit);
      for (int unit = units - 1; training && unit >= 0; --unit) runner.backward(unit);
      device.stream->synchronize();
      return runner.peak();
    };
    PassCost cost = dry_run(model, batch, training);
    const PassCost peak = run(cost);
    EXPECT_EQ(peak.activation_bytes, cost.activation_bytes);
    EXPECT_EQ(peak.carried_bytes, cost.carried_bytes);
    cost.activation_bytes -= 256;
    EXPECT_THROW(run(cost), RunError);
  }
}

INSTANTIATE_TEST_SUITE_P(, UnitRunnerTest, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

TEST(DryRun, CountsTheOperationsOfProductsAndAttention) {
  const Model model = fixture_model("roberta");  // 2 blocks, 21 wide and 19 inside
  const Batch batch = random_batch({10, 3}, model.limits);
  const double products = 2 * 13 * ((2 * ((4 * 21 * 21) + (2 * 21 * 19))) + (21 * 2));
  const double attention = 2 * 4 * ((10 * 10) + (3 * 3)) * 21;
  EXPECT_EQ(dry_run(model, batch, false).flops, products + attention);
  EXPECT_EQ(dry_run(model, batch, true).flops, 3 * (products + attention));
  EXPECT_EQ(dry_run(model, {}, true).flops, 0);
}

TEST(DryRun, RoomForTheLongestSequencesIsRoomForAnyOthers) {
  const Model model = fixture_model("distilbert", all_dropout("distilbert"));
  const Batch all = random_batch({43, 40, 33, 32, 31, 17, 16, 9, 3, 2, 1}, model.limits);
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const RandomKey key(seed);
    const size_t size = 1 + (key.bits(0) % 8);
    std::vector<int64_t> ids = key.permutation(all.sequences());
    ids.resize(key.bits(1) % (size + 1));
    const bool training = seed % 2 == 0;
    const PassCost room =
        dry_run(model, pick(all, std::span(all.example_ids).first(size)), training);
    const PassCost need = dry_run(model, pick(all, ids), training);
    EXPECT_LE(need.activation_bytes, room.activation_bytes) << seed;
    EXPECT_LE(need.carried_bytes, room.carried_bytes) << seed;
  }
}

TEST(DryRun, OnlyTrainingNeedsMoreMemoryForMoreBlocks) {
  const Model shallow = fixture_model("bert");
  const Model deep = fixture_model("bert", "num_hidden_layers=20");
  const Batch batch = random_batch({40, 40}, deep.limits);
  EXPECT_EQ(dry_run(deep, batch, false).activation_bytes,
            dry_run(shallow, batch, false).activation_bytes);
  EXPECT_GT(dry_run(deep, batch, true).activation_bytes,
            4 * dry_run(shallow, batch, true).activation_bytes);
}

}  // namespace
}  // namespace lockstep::testing
