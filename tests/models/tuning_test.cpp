// Adapters against PEFT's, and freezing against training everything.
#include <gmock/gmock.h>

#include <set>

#include "lockstep/models/weights.hpp"
#include "model_rig.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Names = std::set<std::string>;

constexpr std::array adapted_fixtures{"llama-tied", "llama-untied", "qwen2", "bert"};

Model tuned(const std::string& name, const TuningOptions& options) {
  Model model = fixture_model(name);
  tune(model, options);
  return model;
}

Names saved_names(const Model& model) {
  Names names;
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (group->saved) names.insert(model.saved_prefix + slot.name);
    }
  }
  return names;
}

Names keys_of(const Tensors& tensors) {
  Names names;
  for (const auto& entry : tensors) names.insert(entry.first);
  return names;
}

class Tuning : public OnEachDevice {};

TEST_P(Tuning, AdaptersGiveTheLossesAndGradientsOfPeft) {
  for (const std::string name : adapted_fixtures) {
    SCOPED_TRACE(name);
    ModelRig rig(device(), name, {.tuning = adapter_options(name)});
    const PassResult result = rig.train(fixture_batch(name));
    const Tensors outputs = read_tensors(fixture_of(name) / "lora/outputs.safetensors");
    EXPECT_LT(relative_difference(result.losses, outputs.at("losses")), 1e-5);
    // The floor is for the span head's bias, whose gradient is only rounding.
    expect_near(result.gradients, adapter_tensors(name, "gradients.safetensors"), parity_tolerance,
                0.01);
  }
}

TEST_P(Tuning, AdaptersStayNearF32InBf16) {
  ModelRig rig(device(), "qwen2", {.tuning = adapter_options("qwen2"), .dtype = DType::bf16});
  expect_near(rig.train(fixture_batch("qwen2")).gradients,
              adapter_tensors("qwen2", "gradients.safetensors"), 0.08);
}

TEST_P(Tuning, AdapterDropoutIsForTrainingAndItsGradientsMatchFiniteDifferences) {
  TuningOptions options = adapter_options("llama-tied");
  const Batch batch = fixture_batch("llama-tied");
  const std::vector<float> plain =
      ModelRig(device(), "llama-tied", {.tuning = options}).losses(batch);
  options.lora_dropout = 0.4;
  ModelRig rig(device(), "llama-tied", {.tuning = options});
  EXPECT_EQ(rig.losses(batch), plain);
  EXPECT_NE(rig.train(batch).losses, plain);
  EXPECT_TRUE(rig.train(batch, {}, true) == rig.train(batch, {}, false));
  EXPECT_EQ(largest_size(rig.train({}).gradients.begin()->second), 0);
  expect_gradients_match_differences(rig, batch);
}

TEST_P(Tuning, FreezingAnyWeightsLeavesTheOtherGradientsAsTheyWere) {
  for (const std::string name : {"llama-untied", "qwen2", "bert"}) {
    const Batch batch = fixture_batch(name);
    const PassResult whole = ModelRig(device(), name).train(batch);
    for (uint32_t seed = 0; seed < 3; ++seed) {
      PassResult wanted = whole;
      TuningOptions options;
      for (uint32_t draw = 0; const auto& entry : whole.gradients) {
        if (RandomKey(seed).bits(draw++) % 4 > seed) continue;
        options.freeze.push_back(entry.first);
        wanted.gradients.erase(entry.first);
      }
      ModelRig rig(device(), name, {.tuning = options});
      expect_near(rig.train(batch).gradients, wanted.gradients, 1e-5, 0.1);
      EXPECT_EQ(saved_names(rig.model), keys_of(whole.gradients));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Tuning, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

TEST(Lora, SavesTheTensorsThatPeftSaves) {
  const std::map<std::string, TuningOptions> asked{
      {"llama-tied", {.lora_r = 1}},
      {"qwen2", {.lora_r = 1, .lora_target_modules = {"all-linear"}}},
      {"bert", {.lora_r = 1, .lora_target_modules = {"query", "value", "dense"}}}};
  const ScratchFolder folder;
  for (const auto& [name, options] : asked) {
    const Model model = tuned(name, options);
    const Names wanted = keys_of(read_tensors(fixture_of(name) / "lora" / adapter_weights_name));
    EXPECT_EQ(saved_names(model), wanted) << name;
    EXPECT_THAT(match_weights(model, *open_safetensors(fixture_of(name)), false).fresh, IsEmpty());
    const fs::path file = folder.write("a.json", adapter_config_text(model, {name, options}));
    EXPECT_EQ(saved_names(tuned(name, read_adapter_config(file).tuning)), wanted) << name;
  }
}

TEST(Lora, StartsUniformInAAndZeroInB) {
  const Model model = tuned("llama-tied", {.lora_r = 500});
  const std::vector<Slot>& slots = model.groups.at(2)->slots;
  ASSERT_EQ(slots.at(0).name, "model.layers.0.self_attn.q_proj.lora_A.weight");
  std::vector<float> values(slots[0].range.size());
  initialize(slots[0], RandomKey(1), 0, values);
  const double bound = 1 / std::sqrt(24);
  const auto count = static_cast<double>(values.size());
  EXPECT_NEAR(largest_size(values), 0.999 * bound, 0.001 * bound);
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / count, 0, 0.02 * bound);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count,
              bound * bound / 3, 0.01 * bound * bound);
  initialize(slots.at(1), RandomKey(1), 0, values);
  EXPECT_EQ(largest_size(values), 0);
}

TEST(Freezing, MatchesWholeComponentsAndEitherNameOfATiedTable) {
  const auto frozen = [](const std::string& pattern) {
    Model model = fixture_model("llama-tied", "num_hidden_layers=11");
    tune(model, {.freeze = {pattern}});
    std::vector<std::string> names;
    for (const auto& group : model.groups) {
      EXPECT_GT(group->size(), 0);
      for (const Slot& slot : group->slots) {
        if (!group->trainable || slot.frozen) names.push_back(slot.name);
      }
    }
    return names;
  };
  EXPECT_EQ(frozen("layers.1").size(), 9);
  EXPECT_EQ(frozen("layers.1*").size(), 18);
  EXPECT_EQ(frozen("layers.[0-2].*.k_proj").size(), 3);
  EXPECT_THAT(frozen("norm"), ElementsAre("model.norm.weight"));
  EXPECT_THAT(frozen("lm_head"), ElementsAre("model.embed_tokens.weight"));
}

TEST(Freezing, AndLoraRefuseNamesThatWouldDoNothing) {
  for (const auto& [options, message] : std::vector<std::pair<TuningOptions, std::string>>{
           {{.freeze = {"q_prj"}}, "'q_prj' matches no weight of the model; did you mean q_proj?"},
           {{.freeze = {"*"}}, "leaves nothing to train"},
           {{.lora_r = 1, .freeze = {"mlp"}}, "that LoRA freezes anyway"},
           {{.lora_r = 1, .lora_target_modules = {"q_proj", "proj"}}, "'proj' is no linear layer"},
           {{.lora_r = 1, .lora_target_modules = {"embed_tokens"}}, "has all-linear, down_proj"},
           {{.lora_r = 1, .lora_modules_to_save = {"score"}}, "has no module 'score'"},
           {{.lora_r = 1, .lora_modules_to_save = {"lm_head"}}, "this model ties lm_head.weight"},
           {{.lora_r = 1, .lora_modules_to_save = {"up_proj"}}, "gate_proj, up_proj are one"}}) {
    EXPECT_THAT(input_error_of([asked = options] { tuned("llama-tied", asked); }),
                HasSubstr(message));
  }
}

TEST(AdapterConfigFile, KeepsItsNumbersAndAgreesWithPeftsOnEveryKeyItHas) {
  const TuningOptions options{.lora_r = 3, .lora_alpha = 0.1, .lora_dropout = 0.05};
  const ScratchFolder folder;
  const AdapterConfig read = read_adapter_config(
      folder.write("a.json", adapter_config_text(tuned("distilbert", options), {"a/b", options})));
  EXPECT_EQ(read.base_model, "a/b");
  EXPECT_THAT(read.tuning, ::testing::FieldsAre(3, 0.1, 0.05, ElementsAre("q_lin", "v_lin"),
                                                ElementsAre("qa_outputs"), IsEmpty()));
  for (const std::string name : {"llama-tied", "bert"}) {
    const fs::path file = fixture_of(name) / "lora" / adapter_config_name;
    const Json ours = Json::parse(
        adapter_config_text(tuned(name, adapter_options(name)), read_adapter_config(file)));
    for (const auto& [key, value] : ours.items()) EXPECT_EQ(value, read_json(file).at(key)) << key;
  }
}

TEST(AdapterConfigFile, RefusesEachVariantOfLoraByItsKey) {
  const ScratchFolder folder;
  const Json changes = Json::parse(R"({
      "peft_type": "IA3", "task_type": "TOKEN_CLS", "use_dora": true, "use_rslora": true, "r": 0,
      "bias": "all", "rank_pattern": {"q_proj": 2}, "layers_to_transform": 0, "revision": "v2",
      "target_modules": ".*proj", "init_lora_weights": "pissa", "lora_dropout": 1,
      "lora_alpha": "8", "modules_to_save": "norm", "a_later_variant": [1]})");
  for (const auto& [key, value] : changes.items()) {
    Json config = read_json(fixture_of("llama-tied") / "lora" / adapter_config_name);
    config[key] = value;
    const fs::path file = folder.write("a.json", config.dump());
    EXPECT_THAT(input_error_of([&] { read_adapter_config(file); }),
                AllOf(HasSubstr("a.json"), HasSubstr('"' + key + "\" is " + value.dump())));
  }
}

}  // namespace
}  // namespace lockstep::testing
