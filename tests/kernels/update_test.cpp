// The gradient's norm and the optimizers' steps, against their definitions in f64.
#include <cmath>

#include "harness.hpp"
#include "lockstep/kernels/kernel.hpp"

namespace lockstep::testing {
namespace {

constexpr int count = 17001;

using Updates = KernelTest;

TEST_P(Updates, SquaresAreSummedPieceByPiece) {
  constexpr int total = (2 * SumSquares::piece) + 77;
  const Values values = random(total);
  const Tensor sums = blank(3);
  launcher().launch({SumSquares{3, total, put(values).as<float>(), sums.as<float>()}});
  Values wanted(3);
  for (int i = 0; i < total; ++i) wanted[i / SumSquares::piece] += values[i] * values[i];
  EXPECT_TRUE(near(get(sums), wanted, 2 * unit()));
}

TEST_P(Updates, AdamClipsDecaysStepsAndZeroesTheGradient) {
  constexpr double rate = 0.1;
  constexpr double clip = 0.5;
  for (const auto& [coupled, decoupled] : {std::pair{0.0, 0.2}, {0.2, 0.0}}) {
    Values weight = random(count, 1, 8);
    Values mean(count);
    Values square(count);
    const Tensor weights = put(weight);
    const Tensor means = put(mean);
    const Tensor squares = put(square);
    for (int step = 1; step <= 3; ++step) {
      const Values gradient = random(count);
      const Tensor gradients = put(gradient);
      const double first = 1 - std::pow(0.9, step);
      const double second = 1 - std::pow(0.99, step);
      launcher().launch({AdamUpdate{.count = count,
                                    .weights = weights.as<float>(),
                                    .gradients = gradients.as<float>(),
                                    .means = means.as<float>(),
                                    .squares = squares.as<float>(),
                                    .clip = clip,
                                    .coupled_decay = static_cast<float>(coupled),
                                    .shrink = static_cast<float>(1 - (rate * decoupled)),
                                    .mean_share = 0.1F,
                                    .beta2 = 0.99F,
                                    .square_share = 0.01F,
                                    .step_size = static_cast<float>(rate / first),
                                    .root_correction = static_cast<float>(1 / std::sqrt(second)),
                                    .epsilon = 0.01F}});
      for (int i = 0; i < count; ++i) {
        const double g = (clip * gradient[i]) + (coupled * weight[i]);
        mean[i] = (0.9 * mean[i]) + (0.1 * g);
        square[i] = (0.99 * square[i]) + (0.01 * g * g);
        const double direction = (mean[i] / first) / (std::sqrt(square[i] / second) + 0.01);
        weight[i] -= rate * (direction + (decoupled * weight[i]));
      }
      EXPECT_EQ(get(gradients), Values(count));
    }
    EXPECT_TRUE(near(get(weights), weight, unit()));
    EXPECT_TRUE(near(get(means), mean, unit()));
    EXPECT_TRUE(near(get(squares), square, unit()));
  }
}

TEST_P(Updates, SgdStepsWithOrWithoutMomentum) {
  for (const float momentum : {0.0F, 0.9F}) {
    Values weight = random(count);
    Values velocity = random(count);
    const Values gradient = random(count);
    const Tensor weights = put(weight);
    const Tensor gradients = put(gradient);
    const Tensor velocities = momentum > 0 ? put(velocity) : Tensor{};
    launcher().launch({SgdUpdate{count, weights.as<float>(), gradients.as<float>(),
                                 velocities.as<float>(), 0.5F, 0.2F, momentum, 0.1F}});
    for (int i = 0; i < count; ++i) {
      velocity[i] = (momentum * velocity[i]) + (0.5 * gradient[i]) + (0.2 * weight[i]);
      weight[i] -= 0.1 * velocity[i];
    }
    EXPECT_TRUE(near(get(weights), weight, unit()));
    EXPECT_TRUE(!velocities || near(get(velocities), velocity, unit()));
    EXPECT_EQ(get(gradients), Values(count));
  }
}

TEST_P(Updates, AnEmptyShardIsLeftAlone) {
  const Tensor weights = put({1});
  launcher().launch({SgdUpdate{0, weights.as<float>(), put({1}).as<float>(), nullptr, 1, 0, 0, 1}});
  EXPECT_EQ(get(weights), Values{1});
}

INSTANTIATE_TEST_SUITE_P(, Updates, ::testing::ValuesIn(f32_targets()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::testing
