#include "lockstep/optim/optimizer.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "lockstep/base/json.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

using ::testing::Each;
using ::testing::FloatNear;
using ::testing::Pointwise;
using Values = std::vector<float>;

void update(const Optimizer& optimizer, const UpdateRange& range, const UpdateStep& step) {
  const std::unique_ptr<Stream> stream = make_host_stream();
  optimizer.update(*make_host_launcher(*stream, instruction_sets().back(), HostLoops::openmp),
                   range, step);
}

// The first and third of the four gradients are long enough to be clipped.
void expect_steps_of_torch(const std::string& name, OptimizerKind kind, double momentum = 0) {
  const Json file = read_json(testing::source_path("tests/optim/fixtures/torch_steps.json"));
  const Optimizer optimizer({.kind = kind,
                             .beta1 = 0.8,
                             .beta2 = 0.95,
                             .epsilon = 1e-3,
                             .momentum = momentum,
                             .weight_decay = 0.1,
                             .max_grad_norm = 1.5});
  const std::vector<std::string> names = optimizer.state_names();
  Values weights = file.at("start");
  std::vector<Values> states(names.size(), Values(weights.size()));
  UpdateRange range{.weights = host_view(weights), .decays = true};
  for (size_t i = 0; i < states.size(); ++i) range.states.at(i) = host_view(states[i]);
  for (int step = 0; step < std::ssize(file.at("rates")); ++step) {
    Values gradients = file.at("gradients").at(step);
    range.gradients = host_view(gradients);
    const double squares =
        std::inner_product(gradients.begin(), gradients.end(), gradients.begin(), 0.0);
    update(optimizer, range, {step + 1, file.at("rates").at(step), std::sqrt(squares)});
    EXPECT_THAT(gradients, Each(0));
  }

  const Json& wanted = file.at(name);
  EXPECT_THAT(weights, Pointwise(FloatNear(1e-6F), wanted.at("weights").get<Values>()));
  EXPECT_EQ(states.size(), wanted.at("states").size());
  for (size_t i = 0; i < states.size(); ++i) {
    EXPECT_THAT(states[i],
                Pointwise(FloatNear(1e-6F), wanted.at("states").at(names[i]).get<Values>()));
  }
}

TEST(Optimizer, AdamWFollowsTorch) { expect_steps_of_torch("adamw", OptimizerKind::adamw); }

TEST(Optimizer, AdamWithDecayInTheGradientFollowsTorch) {
  expect_steps_of_torch("adam", OptimizerKind::adam);
}

TEST(Optimizer, SgdFollowsTorch) { expect_steps_of_torch("sgd", OptimizerKind::sgd); }

TEST(Optimizer, SgdWithMomentumFollowsTorch) {
  expect_steps_of_torch("sgd_momentum", OptimizerKind::sgd, 0.9);
}

TEST(Optimizer, NeitherClipsNorDecaysUnlessAsked) {
  Values weights{4};
  Values gradients{100};
  update(Optimizer({.kind = OptimizerKind::sgd, .weight_decay = 0.5, .max_grad_norm = 0}),
         {.weights = host_view(weights), .gradients = host_view(gradients), .decays = false},
         {.rate = 0.25, .gradient_norm = 100});
  EXPECT_EQ(weights[0], -21);
}

TEST(Optimizer, SparesBiasesAndNormsUnlessAllParametersDecay) {
  EXPECT_FALSE(Optimizer({}).decays(true));
  EXPECT_TRUE(Optimizer({.weight_decay = 0.1}).decays(true));
  EXPECT_FALSE(Optimizer({.weight_decay = 0.1}).decays(false));
  EXPECT_TRUE(Optimizer({.weight_decay = 0.1, .decay_all_parameters = true}).decays(false));
}

}  // namespace
}  // namespace lockstep
