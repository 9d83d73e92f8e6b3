// The Llama family's arithmetic, against transformers'.
#include <gmock/gmock.h>

#include "lockstep/base/error.hpp"
#include "model_rig.hpp"

namespace lockstep::testing {
namespace {

class LlamaFamily : public OnEachDevice {};

Batch batch_of_tokens(const std::vector<std::vector<int32_t>>& sequences) {
  Batch batch;
  for (const std::vector<int32_t>& tokens : sequences) {
    batch.tokens.insert(batch.tokens.end(), tokens.begin(), tokens.end());
    batch.offsets.push_back(static_cast<int32_t>(batch.tokens.size()));
    batch.example_ids.push_back(batch.sequences());
  }
  return batch;
}

TEST_P(LlamaFamily, GivesTheLossesAndGradientsOfTransformers) {
  for (const std::string name : decoder_fixtures) {
    SCOPED_TRACE(name);
    ModelRig rig(device(), name);
    const PassResult result = rig.train(fixture_batch(name));
    EXPECT_LT(relative_difference(result.losses, outputs_of(name).at("losses")), 1e-5);
    EXPECT_EQ(rig.losses(fixture_batch(name)), result.losses);
    expect_near(result.gradients, read_tensors(fixture_of(name) / "gradients.safetensors"),
                parity_tolerance);
  }
}

TEST_P(LlamaFamily, StaysNearF32InSixteenBits) {
  for (const auto& [dtype, bound] : {std::pair{DType::bf16, 0.08}, {DType::f16, 0.01}}) {
    for (const std::string name : decoder_fixtures) {
      SCOPED_TRACE(name + " in " + std::string(name_of(dtype)));
      const PassResult result =
          ModelRig(device(), name, {.dtype = dtype}).train(fixture_batch(name));
      EXPECT_LT(relative_difference(result.losses, outputs_of(name).at("losses")), bound / 10);
      expect_near(result.gradients, read_tensors(fixture_of(name) / "gradients.safetensors"),
                  bound);
    }
  }
}

TEST_P(LlamaFamily, GradientsUnderDropoutMatchFiniteDifferences) {
  ModelRig rig(device(), "llama-tied", {.overrides = "attention_dropout=0.3,num_hidden_layers=1"});
  const Batch batch = fixture_batch("llama-tied");
  EXPECT_NE(rig.train(batch).losses, rig.losses(batch));
  expect_gradients_match_differences(rig, batch);
}

TEST_P(LlamaFamily, GivesTheSameBitsWhenRecomputed) {
  ModelRig rig(device(), "llama-untied", {.overrides = "attention_dropout=0.3"});
  const Batch batch = fixture_batch("llama-untied");
  EXPECT_TRUE(rig.train(batch, RandomKey(1), true) == rig.train(batch, RandomKey(1), false));
}

TEST_P(LlamaFamily, LearnsNothingFromAnEmptyOrUnlabelledBatch) {
  Batch unlabelled = fixture_batch("llama-tied");
  std::ranges::fill(unlabelled.labels, no_label);
  ModelRig rig(device(), "llama-tied");
  for (const Batch& batch : {Batch{}, unlabelled}) {
    const PassResult result = rig.train(batch);
    EXPECT_EQ(result.losses, std::vector<float>(batch.sequences()));
    EXPECT_EQ(rig.losses(batch), result.losses);
    for (const auto& [name, values] : result.gradients) EXPECT_EQ(largest_size(values), 0) << name;
  }
}

TEST_P(LlamaFamily, GivesTheLogitsOfTransformersHoweverTheTokensReachTheCache) {
  for (const std::string name : decoder_fixtures) {
    const ModelRig rig(device(), name);
    const Batch all = fixture_batch(name);
    const int64_t vocabulary = rig.model.limits.vocabulary;
    for (const int32_t piece : {1, 7, 100}) {
      KeyValueCache cache(*device().stream, DType::f32, rig.model.cache, 15, 41);
      std::vector<float> last(all.sequences() * vocabulary);
      for (int32_t done = 0; done < 41; done += piece) {
        std::vector<int> slots;
        std::vector<std::vector<int32_t>> pieces;
        for (int i = 0; i < all.sequences(); ++i) {
          const int32_t first = all.offsets[i] + done;
          if (first >= all.offsets[i + 1]) continue;
          slots.push_back((2 * i) + 1);
          pieces.emplace_back(all.tokens.begin() + first,
                              all.tokens.begin() + std::min(first + piece, all.offsets[i + 1]));
        }
        const std::vector<float> logits = rig.logits(cache, slots, batch_of_tokens(pieces));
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

TEST_P(LlamaFamily, ContinuesACopiedSlotAndForgetsAClearedOne) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const ModelRig rig(device(), "qwen2", {.dtype = dtype});
    KeyValueCache cache(*device().stream, dtype, rig.model.cache, 3, 4);
    const std::vector<float> first = rig.logits(cache, {1}, batch_of_tokens({{5, 6, 7}}));
    rig.logits(cache, {0, 2}, batch_of_tokens({{1, 2, 3, 4}, {9}}));
    cache.copy(1, 2);
    cache.clear(0);
    EXPECT_THAT(rig.logits(cache, {}, {}), ::testing::IsEmpty());
    EXPECT_EQ(rig.logits(cache, {2}, batch_of_tokens({{8}})),
              rig.logits(cache, {1}, batch_of_tokens({{8}})));
    EXPECT_EQ(rig.logits(cache, {0}, batch_of_tokens({{5, 6, 7}})), first);
    EXPECT_EQ(cache.length(2), 4);
    EXPECT_THROW(rig.logits(cache, {2}, batch_of_tokens({{8}})), RunError);
    EXPECT_THROW(cache.select(std::vector{1, 1}), std::logic_error);
  }
}

INSTANTIATE_TEST_SUITE_P(, LlamaFamily, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

int64_t training_bytes(const Model& model, int32_t tokens, int32_t labelled) {
  Batch batch = batch_of_tokens({std::vector<int32_t>(tokens)});
  batch.labels.assign(tokens, no_label);
  std::fill_n(batch.labels.begin(), labelled, 0);
  return dry_run(model, batch, true).bytes();
}

TEST(LlamaMemory, DependsOnTheTokensAndNotOnTheirLabelsOrAllTheirLogits) {
  const Model model = fixture_model("llama-tied", "vocab_size=1000000");
  const int64_t bytes = training_bytes(model, 500, 500);
  EXPECT_LT(bytes, 70 << 20);  // All the logits would take 2 GB.
  for (const int32_t labelled : {0, 1, 17}) EXPECT_EQ(training_bytes(model, 500, labelled), bytes);
}

TEST(LlamaMemory, IsUnder800MiBForTheLayersOfSmolLm2AtAThousandTokens) {
  const Model model =
      fixture_model("llama-tied",
                    "vocab_size=32000,hidden_size=576,intermediate_size=1536,num_hidden_layers=30,"
                    "num_attention_heads=9,num_key_value_heads=3,head_dim=64");
  EXPECT_LT(training_bytes(model, 1024, 1024), 800 << 20);
}

}  // namespace
}  // namespace lockstep::testing
