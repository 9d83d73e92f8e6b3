// T5's arithmetic, against transformers' and PEFT's.
#include <gmock/gmock.h>

#include "lockstep/base/error.hpp"
#include "model_rig.hpp"

namespace lockstep::testing {
namespace {

class T5Family : public OnEachDevice {};

TEST_P(T5Family, GivesTheLossesAndGradientsOfTransformers) {
  for (const std::string name : t5_fixtures) {
    SCOPED_TRACE(name);
    ModelRig rig(device(), name);
    const PassResult result = rig.train(fixture_batch(name));
    EXPECT_LT(relative_difference(result.losses, outputs_of(name).at("losses")), 1e-5);
    EXPECT_EQ(rig.losses(fixture_batch(name)), result.losses);
    expect_near(result.gradients, gradients_of(name), parity_tolerance);
  }
}

TEST_P(T5Family, GivesTheLossesAndGradientsOfPeft) {
  for (const std::string name : t5_fixtures) {
    SCOPED_TRACE(name);
    const PassResult result =
        ModelRig(device(), name, {.tuning = adapter_options(name)}).train(fixture_batch(name));
    EXPECT_LT(relative_difference(result.losses, outputs_of(name + "/lora").at("losses")), 1e-5);
    expect_near(result.gradients, adapter_tensors(name, "gradients.safetensors"), parity_tolerance);
  }
}

TEST_P(T5Family, LeavesTheOtherGradientsAsTheyWereWhenSomeWeightsAreFrozen) {
  for (const std::string frozen : {"encoder", "decoder.block", "relative_attention_bias"}) {
    SCOPED_TRACE(frozen);
    Tensors wanted = gradients_of("t5-untied");
    std::erase_if(wanted, [&](const auto& entry) {
      return entry.first.find(frozen) != std::string::npos ||
             (frozen == "encoder" && entry.first == "shared.weight");
    });
    ModelRig rig(device(), "t5-untied", {.tuning = {.freeze = {frozen}}});
    expect_near(rig.train(fixture_batch("t5-untied")).gradients, wanted, parity_tolerance);
  }
}

TEST_P(T5Family, SmoothsLabelsAsTrainerDoes) {
  for (const std::string name : t5_fixtures) {
    ModelRig rig(device(), name);
    rig.label_smoothing = 0.1F;
    const std::vector<float> losses = rig.train(fixture_batch(name)).losses;
    EXPECT_LT(relative_difference(losses, outputs_of(name).at("smoothed_losses")), 1e-5) << name;
    EXPECT_EQ(rig.losses(fixture_batch(name)), losses);
  }
}

TEST_P(T5Family, StaysNearF32InSixteenBits) {
  for (const auto& [dtype, bound] : {std::pair{DType::bf16, 0.15}, {DType::f16, 0.03}}) {
    SCOPED_TRACE(name_of(dtype));
    const std::string name = "t5-untied";  // ReLU's gradient jumps where rounding changes a sign.
    const PassResult result = ModelRig(device(), name, {.dtype = dtype}).train(fixture_batch(name));
    EXPECT_LT(relative_difference(result.losses, outputs_of(name).at("losses")), bound / 10);
    expect_near(result.gradients, gradients_of(name), bound);
  }
}

TEST_P(T5Family, NeverGivesAWrongFiniteLossWhenItsActivationsOverflowF16) {
  for (const std::string name : t5_fixtures) {
    for (const std::string layer : {"encoder.block.0.layer.1", "encoder.block.1.layer.1",
                                    "decoder.block.0.layer.2", "decoder.block.1.layer.2"}) {
      SCOPED_TRACE(name + ", " + layer);
      const auto losses_in = [&](DType dtype) {
        ModelRig rig(device(), name, {.dtype = dtype});
        std::vector<float> wo = rig.weights.at(layer + ".DenseReluDense.wo.weight");
        for (float& value : wo) value *= 5e4F;
        rig.set(layer + ".DenseReluDense.wo.weight", wo);
        return rig.train(fixture_batch(name)).losses;
      };
      const std::vector<float> wanted = losses_in(DType::f32);
      const std::vector<float> got = losses_in(DType::f16);
      int overflows = 0;
      for (size_t i = 0; i < got.size(); ++i) {
        if (std::isfinite(got[i])) {
          EXPECT_NEAR(got[i], wanted[i], 0.01 * wanted[i]);
        } else {
          ++overflows;
        }
      }
      EXPECT_GT(overflows, 0);
      EXPECT_LT(relative_difference(losses_in(DType::bf16), wanted), 0.03);
    }
  }
}

TEST_P(T5Family, GradientsUnderDropoutAndSmoothingMatchFiniteDifferences) {
  for (const std::string name : t5_fixtures) {
    SCOPED_TRACE(name);
    // A smooth activation, since differences across ReLU's corner are not its gradient.
    ModelRig rig(device(), name, {"dropout_rate=0.2,dense_act_fn=gelu,num_layers=1"});
    rig.label_smoothing = 0.2F;
    const std::vector<Pair> pairs = pairs_of(name);
    const Batch batch = batch_of({pairs[0], pairs[4], pairs[5]});
    EXPECT_NE(rig.train(batch).losses, rig.losses(batch));
    expect_gradients_match_differences(rig, batch);
  }
}

TEST_P(T5Family, DropsTheSameOfAnExampleInAnyBatchAndWhenRecomputed) {
  for (const std::string name : t5_fixtures) {
    TuningOptions tuning = adapter_options(name);
    tuning.lora_dropout = 0.2;
    ModelRig rig(device(), name, {"dropout_rate=0.2", tuning});
    const RandomKey key(1);
    const PassResult all = rig.train(fixture_batch(name), key);
    EXPECT_TRUE(rig.train(fixture_batch(name), key, true) == all);
    for (const Pair& pair : pairs_of(name)) {
      const float wanted = all.losses[pair.id];
      EXPECT_NEAR(rig.train(batch_of({pair}), key).losses[0], wanted, 1e-5 * wanted);
    }
  }
}

TEST_P(T5Family, LearnsNothingFromAnEmptyOrUnlabelledBatch) {
  Batch unlabelled = fixture_batch("t5-tied");
  std::ranges::fill(unlabelled.labels, no_label);
  ModelRig rig(device(), "t5-tied", {"dropout_rate=0.1"});
  for (const Batch& batch : {Batch{}, unlabelled, batch_of({{.source = {4, 1}}})}) {
    const PassResult result = rig.train(batch);
    EXPECT_EQ(result.losses, std::vector<float>(batch.sequences()));
    for (const auto& [name, values] : result.gradients) EXPECT_EQ(largest_size(values), 0) << name;
  }
  EXPECT_THROW(rig.train(batch_of({{.target = {0}, .labels = {1}}})), std::logic_error);
}

TEST_P(T5Family, GivesTheLogitsOfTransformersHoweverTheTargetReachesTheCache) {
  for (const std::string name : t5_fixtures) {
    const ModelRig rig(device(), name);
    const std::vector<Pair> all = pairs_of(name);
    const int64_t vocabulary = rig.model.limits.vocabulary;
    for (const int64_t piece : {1, 8, 100}) {
      KeyValueCache cache(*device().stream, DType::f32, rig.model.cache, 13, 70, 140);
      std::vector<float> last(all.size() * vocabulary);
      for (int64_t round = 0; round < (70 / piece) + std::ssize(all); ++round) {
        const auto [slots, pieces, ends] = pieces_in_round(all, piece, round);
        const std::vector<float> logits = rig.logits(cache, slots, batch_of(pieces));
        for (int64_t i = 0; i < std::ssize(slots); ++i) {
          std::copy_n(logits.begin() + (i * vocabulary), vocabulary,
                      last.begin() + (slots[i] / 2 * vocabulary));
        }
      }
      EXPECT_LT(relative_difference(last, outputs_of(name).at("last_logits")), 1e-5)
          << name << " in pieces of " << piece;
    }
  }
}

TEST_P(T5Family, CopiesASlotsSourceWithItAndForgetsItWhenCleared) {
  const ModelRig rig(device(), "t5-untied");
  KeyValueCache cache(*device().stream, DType::f32, rig.model.cache, 2, 4, 3);
  const auto step = [&](int slot, const Pair& pair) {
    return rig.logits(cache, {slot}, batch_of({pair}));
  };
  const std::vector<float> first = step(0, {{5, 6, 1}, {0}});
  EXPECT_NE(step(1, {{7, 8, 1}, {0}}), first);
  for (const int from : {0, 1}) {
    cache.copy(from, 1 - from);
    EXPECT_EQ(step(0, {.target = {9}}), step(1, {.target = {9}}));
  }
  EXPECT_THROW(step(0, {{5}, {9}}), std::logic_error);
  cache.clear(1);
  EXPECT_THROW(step(1, {.target = {0}}), std::logic_error);
  EXPECT_THROW(step(1, {{5, 6, 7, 1}, {0}}), RunError);
  step(1, {{8, 1}, {0}});
  cache.copy(1, 0);
  EXPECT_EQ(step(0, {.target = {9}}), step(1, {.target = {9}}));
  cache.clear(0);
  EXPECT_EQ(step(0, {{5, 6, 1}, {0}}), first);
}

INSTANTIATE_TEST_SUITE_P(, T5Family, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

TEST(T5Memory, GrowsInProportionToTheLength) {
  const Model model = fixture_model("t5-tied");
  const auto bytes_at = [&](size_t length) {
    const std::vector<int32_t> tokens(length);
    return dry_run(model, batch_of({{tokens, tokens, tokens}}), true).bytes();
  };
  EXPECT_LE(bytes_at(8000), 8 * bytes_at(1000));
}

}  // namespace
}  // namespace lockstep::testing
