// The encoders' arithmetic is compared with transformers' in tests/parallel, which can run them.
#include <gmock/gmock.h>

#include <cmath>

#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/models/weights.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::input_error_of;
using ::testing::IsEmpty;
using ::testing::Not;

fs::path fixture(const std::string& family) {
  return testing::source_path("tests/models/fixtures") / family;
}

Model model_of(const std::string& family, const std::string& overrides = "") {
  return build_model(ModelConfig(fixture(family), overrides));
}

TEST(Model, HasTheParametersOfTheBaseModelsByDefault) {
  const testing::ScratchFolder folder;
  const auto count = [&](const std::string& config) {
    return build_model(ModelConfig(folder.write("config.json", config))).parameter_count();
  };
  EXPECT_EQ(count(R"({"model_type": "bert", "hidden_size": null})"), 108'893'186);
  EXPECT_EQ(count(R"({"model_type": "distilbert"})"), 66'364'418);
}

TEST(Model, KnowsWhatDataItCanTake) {
  const auto sizes_of = [](const std::string& name) {
    const ModelLimits limits = model_of(name).limits;
    return std::vector{limits.vocabulary, limits.positions, limits.token_types};
  };
  EXPECT_THAT(sizes_of("bert"), ::testing::ElementsAre(29, 43, 3));
  EXPECT_THAT(sizes_of("distilbert"), ::testing::ElementsAre(29, 43, 0));
  // Positions begin after the padding id, which is 1 and 2.
  EXPECT_THAT(sizes_of("roberta"), ::testing::ElementsAre(29, 41, 0));
  EXPECT_THAT(sizes_of("xlm-roberta"), ::testing::ElementsAre(29, 40, 0));
}

TEST(ModelConfig, RefusesWhatItCannotRunByFileKeyAndCause) {
  for (const auto& [family, change, message] : std::vector<std::array<std::string, 3>>{
           {"bert", "model_type=gpt2", R"("model_type" is "gpt2"; Lockstep supports bert)"},
           {"bert", "model_type=null", R"("model_type" is absent)"},
           {"bert", "hidden_act=mish", R"("hidden_act" is "mish"; Lockstep supports gelu)"},
           {"bert", "hidden_act=3", "expected a string"},
           {"bert", "num_attention_heads=4", "it must divide the width, 15"},
           {"bert", "num_attention_heads=0", "expected a whole number from 1"},
           {"bert", "hidden_size=7.5", R"("hidden_size" is 7.5; expected a whole number)"},
           {"bert", "vocab_size=18446744073709551615", "expected a whole number"},
           {"bert", "layer_norm_eps=-1", "expected a number that is not negative"},
           {"bert", "hidden_dropout_prob=1", "expected a probability below 1"},
           {"bert", "pad_token_id=29", "it must be below 29"},
           {"bert", "is_decoder=True", "as an encoder only"},
           {"bert", "is_decoder=1", "expected true or false"},
           {"roberta", "position_embedding_type=relative_key", "Lockstep supports absolute"},
           {"roberta", "max_position_embeddings=2", R"("pad_token_id" is 1; it must be below 1)"},
           {"distilbert", "n_heads=3", "it must divide the width, 10"}}) {
    const auto build = [name = family, overrides = change] { model_of(name, overrides); };
    EXPECT_THAT(input_error_of(build),
                AllOf(HasSubstr(family + "/config.json"), HasSubstr(message)));
  }
}

TEST(ModelConfig, TakesOverridesOfEveryType) {
  const ModelConfig config(fixture("bert"), "hidden_size=20, layer_norm_eps=1e-3,a=silu,b=True");
  EXPECT_EQ(config.size("hidden_size", 0), 20);
  EXPECT_EQ(config.number("layer_norm_eps", 0), 1e-3F);
  EXPECT_EQ(config.text("a", ""), "silu");
  EXPECT_TRUE(config.flag("b", false));
  EXPECT_EQ(model_of("bert", "num_hidden_layers=5").units.size(), 7);
}

TEST(ModelConfig, RefusesAMistypedOverride) {
  EXPECT_THAT(input_error_of([] { model_of("bert", "hiden_size=5"); }),
              HasSubstr("no key 'hiden_size'"));
  EXPECT_THAT(input_error_of([] { model_of("bert", "hidden_size"); }),
              HasSubstr("expected key=value, but found 'hidden_size'"));
}

TEST(ModelConfig, IsSavedWithItsOverridesAndWithoutTheOldHead) {
  const testing::ScratchFolder folder;
  folder.write("config.json", R"({"architectures": ["BertForMaskedLM"], "dtype": "float16",
                                  "id2label": {"0": "x"}, "hidden_size": 8, "kept": 1})");
  EXPECT_THAT(ModelConfig(folder.path(), "hidden_size=4").saved_as("BertForQuestionAnswering"),
              AllOf(HasSubstr("BertForQuestionAnswering"), HasSubstr(R"("dtype": "float32")"),
                    HasSubstr(R"("hidden_size": 4)"), HasSubstr(R"("kept": 1)"),
                    Not(HasSubstr("MaskedLM")), Not(HasSubstr("id2label"))));
}

// Names and shapes are all that matching looks at.
struct Listing final : WeightSource {
  explicit Listing(const std::string& family)
      : infos(open_safetensors(fixture(family))->tensors()) {}

  std::string origin() const override { return "listing"; }
  const std::vector<TensorInfo>& tensors() const override { return infos; }
  void read(const std::string& name, int64_t /*first*/, const Tensor& /*into*/) const override {
    ADD_FAILURE() << name << " was read";
  }

  void rename(const std::string& from, const std::string& to) {
    for (TensorInfo& info : infos) {
      const size_t at = info.name.find(from);
      if (at != std::string::npos) info.name.replace(at, from.size(), to);
    }
  }

  std::vector<TensorInfo> infos;
};

TEST(MatchWeights, FindsEveryTensorThatTransformersSaved) {
  for (const std::string family : {"roberta", "xlm-roberta", "bert", "distilbert"}) {
    const Model model = model_of(family);
    const WeightMatch match = match_weights(model, Listing(family), false);
    EXPECT_THAT(match.fresh, IsEmpty());
    EXPECT_THAT(match.unused, IsEmpty());
    EXPECT_THAT(read_file(fixture(family) / "config.json"),
                HasSubstr('"' + model.architecture + '"'));
  }
}

TEST(MatchWeights, TakesABaseModelWithOldNamesAndSaysWhatIsNewAndUnused) {
  Listing listing("bert");
  listing.rename("bert.", "");
  listing.rename("LayerNorm.weight", "LayerNorm.gamma");
  listing.rename("LayerNorm.bias", "LayerNorm.beta");
  listing.rename("qa_outputs", "pooler.dense");
  const WeightMatch match = match_weights(model_of("bert"), listing, false);
  EXPECT_EQ(match.stored_names.at("bert.embeddings.LayerNorm.weight"),
            "embeddings.LayerNorm.gamma");
  EXPECT_THAT(match.fresh, ElementsAre("qa_outputs.weight", "qa_outputs.bias"));
  EXPECT_THAT(match.unused, ElementsAre("pooler.dense.bias", "pooler.dense.weight"));
}

TEST(MatchWeights, RefusesAnotherShapeUnlessItIsToBeIgnored) {
  const Model model = model_of("bert", "vocab_size=30");
  const std::string name = "bert.embeddings.word_embeddings.weight";
  EXPECT_THAT(input_error_of([&] { match_weights(model, Listing("bert"), false); }),
              AllOf(HasSubstr("listing: " + name), HasSubstr("29"), HasSubstr("30"),
                    HasSubstr("--ignore_mismatched_sizes")));
  EXPECT_THAT(match_weights(model, Listing("bert"), true).fresh, ElementsAre(name));
}

TEST(MatchWeights, RefusesTheWeightsOfAnotherFamily) {
  Listing listing("distilbert");
  listing.rename("qa_outputs", "classifier");
  EXPECT_THAT(input_error_of([&] { match_weights(model_of("bert"), listing, false); }),
              HasSubstr("belongs to a BertForQuestionAnswering"));
}

std::vector<float> first_values(const Slot& slot, uint64_t seed = 1) {
  std::vector<float> values(slot.range.size());
  initialize(slot, RandomKey(seed), 0, values);
  return values;
}

TEST(Initialize, GivesTheSameValuesHoweverASlotIsSharded) {
  const Model model = model_of("roberta");
  const Slot& words = model.groups[0]->slots[0];
  for (const int shards : {2, 3, 7, 40}) {
    std::vector<float> values(words.range.size());
    for (int index = 0; index < shards; ++index) {
      const Range shard = shard_of(words.range.size(), index, shards);
      initialize(words, RandomKey(1), shard.begin,
                 std::span(values).subspan(shard.begin, shard.size()));
    }
    EXPECT_EQ(values, first_values(words));
  }
}

TEST(Initialize, GivesEachSlotAndEachSeedValuesOfItsOwn) {
  const Model model = model_of("roberta");
  const std::vector<Slot>& slots = model.groups[1]->slots;
  EXPECT_NE(first_values(slots[0]), first_values(slots[1]));
  EXPECT_NE(first_values(slots[0]), first_values(slots[0], 2));
}

TEST(Initialize, DrawsMatricesFromANormalDistributionOfTheConfigsRange) {
  const Model model = model_of("bert", "hidden_size=200,initializer_range=0.5");
  const std::vector<float> values = first_values(model.groups[1]->slots[0]);
  const auto moment = [&](int power) {
    double sum = 0;
    for (const float value : values) sum += std::pow(value / 0.5, power);
    return sum / static_cast<double>(values.size());
  };
  // Four standard errors of 40,000 values.
  EXPECT_NEAR(moment(1), 0, 0.02);
  EXPECT_NEAR(moment(2), 1, 0.03);
  EXPECT_NEAR(moment(4), 3, 0.2);
}

TEST(Initialize, GivesTheSinusoidalPositionsOfTransformers) {
  const Model model = model_of("distilbert");
  const std::vector<float> values = first_values(model.groups[0]->slots[1]);
  std::vector<float> wanted(values.size());
  open_safetensors(fixture("distilbert") / "sinusoids.safetensors")
      ->read("table", 0, host_view(wanted));
  EXPECT_THAT(values, ::testing::Pointwise(::testing::FloatNear(1e-6F), wanted));
}

TEST(Initialize, StartsGainsAtOneAndBiasesAndPaddingRowsAtZero) {
  const Model model = model_of("roberta");
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (slot.shape.size() > 1) continue;
      EXPECT_THAT(first_values(slot), Each(slot.name.ends_with(".bias") ? 0 : 1)) << slot.name;
    }
  }
  for (const int words_or_positions : {0, 1}) {
    const std::vector<float> table = first_values(model.groups[0]->slots[words_or_positions]);
    EXPECT_THAT(table, Contains(0).Times(21));
    EXPECT_THAT(std::vector(&table[21], &table[42]), Each(0));
  }
}

}  // namespace
}  // namespace lockstep
