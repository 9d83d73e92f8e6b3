// The LSTM translator's arithmetic, against OpenNMT-py's, and its config.
#include "lockstep/models/translator.hpp"

#include <gmock/gmock.h>

#include "lockstep/base/error.hpp"
#include "lockstep/models/weights.hpp"
#include "lockstep/parallel/memory_plan.hpp"
#include "model_rig.hpp"

namespace lockstep::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Written by tests/reference/make_translator_fixtures.py.
std::vector<std::string> translators() {
  std::vector<std::string> names{"bridged", "unfed", "frozen", "shared"};
  for (const std::string score : {"dot", "general", "mlp"}) {
    for (const char* rest : {"-rnn-1", "-rnn-2", "-brnn-1", "-brnn-2"})
      names.push_back(score + rest);
  }
  for (std::string& name : names) name.insert(0, "translators/");
  return names;
}

// Between them, they take every branch of the ops.
constexpr std::array varied_translators{"translators/dot-brnn-2", "translators/mlp-rnn-2",
                                        "translators/unfed", "translators/frozen"};
constexpr const char* every_dropout = "dropout=0.3,embedding_dropout=0.2";

float total_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0F);
}

class Translator : public OnEachDevice {
 protected:
  const Batch batch_ = fixture_batch("translators");
  const std::vector<Pair> pairs_ = pairs_of("translators");
};

TEST_P(Translator, GivesTheLossTheAccuracyAndEveryGradientOfOpenNmt) {
  for (const std::string& name : translators()) {
    SCOPED_TRACE(name);
    const Tensors wanted = outputs_of(name);
    ModelRig rig(device(), name);
    const PassResult result = rig.train(batch_);
    EXPECT_LT(relative_difference({total_of(result.losses)}, wanted.at("loss")), 1e-5);
    EXPECT_EQ(total_of(result.correct), wanted.at("correct").front());
    expect_near(result.gradients, gradients_of(name), parity_tolerance);
    EXPECT_EQ(rig.losses(batch_), result.losses);
    rig.label_smoothing = 0.1F;
    EXPECT_LT(relative_difference({total_of(rig.losses(batch_))}, wanted.at("smoothed_loss")),
              1e-5);
  }
}

TEST_P(Translator, LeavesTheOtherGradientsAsTheyWereWhenSomeWeightsAreFrozen) {
  const std::string name = "translators/bridged";
  for (const std::string frozen : {"encoder", "decoder", "generator", "rnn", "attn"}) {
    SCOPED_TRACE(frozen);
    Tensors wanted = gradients_of(name);
    std::erase_if(wanted,
                  [&](const auto& entry) { return entry.first.find(frozen) != std::string::npos; });
    ModelRig rig(device(), name, {.tuning = {.freeze = {frozen}}});
    expect_near(rig.train(batch_).gradients, wanted, parity_tolerance);
  }
}

TEST_P(Translator, StaysNearF32InSixteenBits) {
  for (const auto& [dtype, bound] : {std::pair{DType::bf16, 0.15}, {DType::f16, 0.03}}) {
    for (const std::string name : varied_translators) {
      SCOPED_TRACE(name + " in " + std::string(name_of(dtype)));
      const PassResult result = ModelRig(device(), name, {.dtype = dtype}).train(batch_);
      EXPECT_LT(relative_difference({total_of(result.losses)}, outputs_of(name).at("loss")),
                bound / 10);
      expect_near(result.gradients, gradients_of(name), bound);
    }
  }
}

TEST_P(Translator, GradientsUnderDropoutMatchFiniteDifferences) {
  const Batch batch = batch_of({pairs_[0], pairs_[4], pairs_[5]});
  for (const std::string name : varied_translators) {
    SCOPED_TRACE(name);
    ModelRig rig(device(), name, {every_dropout});
    expect_gradients_match_differences(rig, batch);
  }
}

TEST_P(Translator, DropsTheSameOfAnExampleInAnyBatchAndWhenRecomputed) {
  for (const char* overrides : {"dropout=0.3", "embedding_dropout=0.2"}) {
    for (const std::string name : varied_translators) {
      SCOPED_TRACE(name + " with " + overrides);
      ModelRig rig(device(), name, {overrides});
      const RandomKey key(1);
      const PassResult all = rig.train(batch_, key);
      EXPECT_NE(all.losses, rig.losses(batch_));
      EXPECT_TRUE(rig.train(batch_, key, true) == all);
      for (const Pair& pair : pairs_) {
        const float wanted = all.losses[pair.id];
        EXPECT_NEAR(rig.train(batch_of({pair}), key).losses[0], wanted, 1e-5 * wanted);
      }
    }
  }
}

TEST_P(Translator, TakesEmptyBatchesSourcesAndTargets) {
  for (const std::string name : varied_translators) {
    SCOPED_TRACE(name);
    ModelRig rig(device(), name, {every_dropout});
    const Pair no_target{.source = {4, 5}};
    for (const Batch& batch : {Batch{}, batch_of({no_target, {}})}) {
      const PassResult result = rig.train(batch);
      EXPECT_EQ(result.losses, std::vector<float>(batch.sequences()));
      for (const auto& entry : result.gradients) EXPECT_EQ(largest_size(entry.second), 0);
    }
    const Pair no_source{.target = {2, 4}, .labels = {4, 3}};
    const Batch mixed = batch_of({no_target, no_source, pairs_[0]});
    const float alone = rig.train(batch_of({pairs_[0]})).losses[0];
    EXPECT_NEAR(rig.train(mixed).losses[2], alone, 1e-5 * alone);
    expect_gradients_match_differences(rig, mixed);
  }
}

TEST_P(Translator, GivesOpenNmtsLogitsAndAttendedWordsHoweverTheTargetReachesTheCache) {
  for (const std::string name : varied_translators) {
    const ModelRig rig(device(), name);
    const Tensors wanted = outputs_of(name);
    const int64_t vocabulary = rig.model.limits.vocabulary;
    for (const int64_t piece : {1, 4}) {
      SCOPED_TRACE(name + " in pieces of " + std::to_string(piece));
      KeyValueCache cache(*device().stream, DType::f32, rig.model.cache, 13, 14, 23);
      for (int64_t round = 0; round < (14 / piece) + std::ssize(pairs_); ++round) {
        const auto [slots, pieces, ends] = pieces_in_round(pairs_, piece, round);
        const std::vector<float> logits = rig.logits(cache, slots, batch_of(pieces));
        std::vector<int32_t> attended(slots.size());
        device().stream->copy(cache.attended(), host_view(attended));
        device().stream->synchronize();
        for (int64_t i = 0; i < std::ssize(slots); ++i) {
          const int64_t token = batch_.target_offsets[slots[i] / 2] + ends[i] - 1;
          const auto row = logits.begin() + (i * vocabulary);
          EXPECT_LT(relative_difference(
                        {row, row + vocabulary},
                        std::span(wanted.at("logits")).subspan(token * vocabulary, vocabulary)),
                    1e-5);
          EXPECT_EQ(attended[i], wanted.at("attended")[token]);
        }
      }
    }
  }
}

TEST_P(Translator, CopiesASlotsStateAndSourceAndForgetsThemWhenCleared) {
  const ModelRig rig(device(), "translators/mlp-brnn-2");
  KeyValueCache cache(*device().stream, DType::f32, rig.model.cache, 2, 4, 3);
  const auto step = [&](int slot, const Pair& pair) {
    return rig.logits(cache, {slot}, batch_of({pair}));
  };
  const std::vector<float> first = step(0, {{5, 6, 4}, {2}});
  EXPECT_NE(step(1, {{7, 8}, {2}}), first);
  cache.copy(0, 1);
  EXPECT_EQ(step(0, {.target = {9}}), step(1, {.target = {9}}));
  cache.clear(1);
  EXPECT_EQ(step(1, {{5, 6, 4}, {2}}), first);
}

INSTANTIATE_TEST_SUITE_P(, Translator, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

// A run's memory is found from a batch of even lengths that has the largest totals.
TEST(TranslatorMemory, IsBoundedByTheTotalsOfABatchHoweverItsLengthsFall) {
  for (const std::string name : varied_translators) {
    const Model model = fixture_model(name, every_dropout);
    for (uint32_t seed = 0; seed < 20; ++seed) {
      const RandomKey key(seed);
      std::vector<Pair> uneven(1 + (key.bits(0) % 40));
      std::vector<Pair> even(uneven.size() + (seed % 2));
      for (uint32_t token = 0; token < 300; ++token) {
        const auto give = [&](Pair& pair) {
          (token % 3 == 0 ? pair.target : pair.source).push_back(0);
          pair.labels = pair.target;
        };
        give(uneven[key.bits(token) % (1 + (key.bits(token + 300) % uneven.size()))]);
        give(even[token / 3 % even.size()]);
      }
      for (const bool training : {false, true}) {
        const PassCost needed = dry_run(model, batch_of(uneven), training);
        const PassCost planned = dry_run(model, batch_of(even), training);
        EXPECT_LE(needed.activation_bytes, planned.activation_bytes) << name << ", seed " << seed;
        EXPECT_LE(needed.carried_bytes, planned.carried_bytes) << name << ", seed " << seed;
      }
    }
  }
}

constexpr TranslatorConfig large_translator{.source_vocabulary = 278'744,
                                            .target_vocabulary = 65'461,
                                            .source_vector_size = 448,
                                            .target_vector_size = 672,
                                            .hidden_size = 256,
                                            .layers = 1,
                                            .attention = AttentionScore::dot,
                                            .freeze_source_vectors = true,
                                            .freeze_target_vectors = true};

TEST(TranslatorModel, HasOpenNmtsParametersAndNoStateForFrozenTables) {
  Model model = build_model(model_config_of(large_translator));
  tune(model, {});
  int64_t in_encoder = 0;
  for (const auto& group : model.groups) {
    if (group->name.starts_with("encoder")) in_encoder += group->size();
  }
  EXPECT_EQ(model.parameter_count(), 187'759'061);
  EXPECT_EQ(in_encoder, 125'600'256);
  const StateBytes bytes = state_bytes(model, {.trains = true, .moments = 2});
  EXPECT_EQ(bytes.gradients, 4 * 18'891'957);
  EXPECT_EQ(bytes.optimizer, 8 * 18'891'957);
}

TEST(TranslatorModel, StartsUniformOrWithinGlorotsBound) {
  for (const bool glorot : {false, true}) {
    const Model model = build_model(model_config_of({.source_vocabulary = 400,
                                                     .target_vocabulary = 300,
                                                     .source_vector_size = 50,
                                                     .target_vector_size = 60,
                                                     .hidden_size = 200,
                                                     .attention = AttentionScore::mlp,
                                                     .bridge = true,
                                                     .param_init = 0.02F,
                                                     .param_init_glorot = glorot}));
    for (const auto& group : model.groups) {
      for (const Slot& slot : group->slots) {
        std::vector<float> values(200);  // With a table's padding row.
        initialize(slot, RandomKey(1), 0, values);
        const double bound =
            glorot && slot.shape.size() == 2
                ? std::sqrt(6.0 / static_cast<double>(slot.shape[0] + slot.shape[1]))
                : 0.02;
        EXPECT_NEAR(largest_size(values), 0.975 * bound, 0.025 * bound) << slot.name;
        EXPECT_THAT(values, ::testing::Not(::testing::Contains(0))) << slot.name;
      }
    }
  }
}

TEST(TranslatorModel, ReadsBackTheConfigThatItWrites) {
  const TranslatorConfig unusual{9,     9,    8,    8,    8,    3,    true, AttentionScore::mlp,
                                 false, true, 0.1F, 0.2F, 0.4F, true, true, true,
                                 true,  true, 4,    5,    6};
  EXPECT_EQ(read_translator(model_config_of(unusual)), unusual);
  EXPECT_EQ(read_translator(model_config_of(large_translator)), large_translator);
  EXPECT_THAT(model_config_of(large_translator).saved_as("LstmTranslator"),
              HasSubstr("\"dropout\": 0.3,"));
}

TEST(TranslatorModel, RefusesWhatDoesNotFitTogether) {
  const std::map<std::string, std::string> causes{
      {"encoder_type=brnn,hidden_size=7", "\"hidden_size\" is 7; it must be even"},
      {"encoder_type=mean", "Lockstep supports rnn, brnn"},
      {"global_attention=none", "Lockstep supports dot, general, mlp"},
      {"tgt_vocab_size=null", "needs the size of each vocabulary"},
      {"tgt_vocab_size=3", "\"eos_token_id\" is absent; it must be below 3"},
      {"param_init=0", "every weight would start at 0"},
      {"share_embeddings=true", "the source's table is 13 x 5, but the target's is 11 x 3"},
      {"share_decoder_embeddings=true", "vectors have size 3, but the hidden size is 6"}};
  for (const auto& entry : causes) {
    EXPECT_THAT([&] { fixture_model("translators/dot-rnn-1", entry.first); },
                ThrowsMessage<InputError>(HasSubstr(entry.second)));
  }
  EXPECT_THAT([] { fixture_model("translators/shared", "freeze_word_vecs_dec=true"); },
              ThrowsMessage<InputError>(HasSubstr("frozen for only one")));
  Model model = fixture_model("translators/dot-rnn-1");
  EXPECT_THAT([&] { tune(model, {.lora_r = 2}); },
              ThrowsMessage<InputError>(HasSubstr("takes no adapters")));
}

}  // namespace
}  // namespace lockstep::testing
