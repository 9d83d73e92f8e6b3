// How the Llama family reads its config and its stored weights.
#include <gmock/gmock.h>

#include "lockstep/models/weights.hpp"
#include "model_rig.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Model model_from(const std::string& config) {
  const ScratchFolder folder;
  return build_model(ModelConfig(folder.write("config.json", config)));
}

// A fixture's model with some keys replaced, and those that are null removed.
Model patched(const std::string& name, const std::string& patch) {
  Json config = read_json(fixture_of(name) / "config.json");
  config.merge_patch(Json::parse(patch));
  return model_from(config.dump());
}

TEST(LlamaConfig, HasTheParametersOfTheSevenBillionModelsByDefault) {
  EXPECT_EQ(model_from(R"({"model_type": "llama"})").parameter_count(), 6'738'415'616);
  EXPECT_EQ(model_from(R"({"model_type": "mistral"})").parameter_count(), 7'241'732'096);
}

TEST(LlamaConfig, TakesNoSequenceLongerThanAWindowThatIsInUse) {
  const auto positions = [](const std::string& family, const std::string& rest) {
    return model_from(R"({"model_type": ")" + family + R"(", "num_hidden_layers": 2)" + rest + "}")
        .limits.positions;
  };
  EXPECT_EQ(positions("mistral", ""), 4096);
  EXPECT_EQ(positions("mistral", R"(, "sliding_window": null)"), 131072);
  const std::string slides = R"(, "sliding_window": 9, "use_sliding_window": true)";
  EXPECT_EQ(positions("qwen2", R"(, "sliding_window": 9, "max_window_layers": 1)"), 32768);
  EXPECT_EQ(positions("qwen2", slides + R"(, "max_window_layers": 2)"), 32768);
  EXPECT_EQ(positions("qwen2", slides + R"(, "max_window_layers": 1)"), 9);
  EXPECT_EQ(
      positions("qwen2", slides + R"(, "layer_types": ["sliding_attention", "full_attention"])"),
      9);
}

TEST(LlamaConfig, ReadsRopeFromTheKeysOfTransformers4Too) {
  const Device device(Hardware::host);
  Model model = patched("mistral", R"({"rope_parameters": null, "rope_theta": 500,
                                       "rope_scaling": {"type": "linear", "factor": 2.5}})");
  const Batch batch = fixture_batch("mistral");
  EXPECT_NEAR(differentiate(device, model, read_tensors(fixture_of("mistral")), batch, {}).loss,
              ModelRig(device, "mistral").train(batch).mean_loss(), 1e-5);
}

TEST(LlamaConfig, RefusesWhatItCannotRunWithWhatItCan) {
  for (
      const auto& [patch, message] : std::vector<std::array<std::string, 2>>{
          {R"({"model_type": "gemma"})", "supports bert, distilbert, llama, mistral"},
          {R"({"quantization_config": {"bits": 4}})", "supports weights in f32, bf16 and f16"},
          {R"({"is_causal": false})", "as a decoder only"},
          {R"({"num_key_value_heads": 3})", "3 does not divide the 2 attention heads"},
          {R"({"num_key_value_heads": null})", "32 does not divide the 2 attention heads"},
          {R"({"hidden_size": 25})", "it must divide the width, 25"},
          {R"({"head_dim": 5})", "an even size, not 5"},
          {R"({"pad_token_id": 311})", "it must be below 311"},
          {R"({"layer_types": ["linear_attention"]})", "supports full_attention, sliding"},
          {R"({"layer_types": [1]})", "expected a list of strings"},
          {R"({"partial_rotary_factor": 0.5})", "supports 1"},
          {R"({"rope_parameters": {"partial_rotary_factor": 0.5}})", "supports 1"},
          {R"({"rope_parameters": {"rope_theta": 0}})", "expected a number above 1"},
          {R"({"rope_parameters": {"full_attention": {"a": 1}}})", "one setting for all layers"},
          {R"({"rope_parameters": {"rope_theta": 5e5}, "rope_scaling": {"type": "default"}})",
           "transformers drops it"},
          {R"({"rope_scaling": "linear"})", "expected an object"},
          {R"({"rope_scaling": {"type": "linear"}})", R"("rope_scaling.factor" is absent)"},
          {R"({"rope_scaling": {"type": "dynamic"}})",
           R"("rope_scaling.type" is "dynamic"; Lockstep supports default, linear, llama3, yarn)"}}) {
    EXPECT_THAT(input_error_of([change = patch] { patched("qwen2", change); }),
                AllOf(HasSubstr("config.json"), HasSubstr(message)));
  }
}

TEST(LlamaConfig, IsSavedWithItsElementTypeAndWhetherItIsTied) {
  const ScratchFolder folder;
  const ModelConfig config(folder.write("config.json", R"({"model_type": "llama"})"));
  EXPECT_THAT(
      config.saved_as("LlamaForCausalLM", DType::bf16),
      AllOf(HasSubstr(R"("dtype": "bfloat16")"), HasSubstr(R"("tie_word_embeddings": false)")));
  EXPECT_THAT(
      ModelConfig(fixture_of("qwen2")).saved_as("Qwen2ForCausalLM", DType::f16),
      AllOf(HasSubstr(R"("dtype": "float16")"), HasSubstr(R"("tie_word_embeddings": true)")));
}

TEST(LlamaWeights, AreThoseThatTransformersSaved) {
  for (const std::string name : decoder_fixtures) {
    const Model model = fixture_model(name);
    const WeightMatch match = match_weights(model, *open_safetensors(fixture_of(name)), false);
    EXPECT_THAT(match.fresh, IsEmpty());
    EXPECT_THAT(match.unused, IsEmpty());
    EXPECT_THAT(read_file(fixture_of(name) / "config.json"), HasSubstr(model.architecture));
  }
  EXPECT_THAT(fixture_model("llama-tied").units.back().groups, ElementsAre(0, 3));
  EXPECT_THAT(fixture_model("llama-untied").units.back().groups, ElementsAre(3));
}

// Tables of the tied model's shape, which are zero but for their last value.
struct StoredTables final : WeightSource {
  explicit StoredTables(std::map<std::string, float> values) : last(std::move(values)) {
    for (const auto& entry : last) infos.push_back({entry.first, {20'000, 24}});
  }

  std::string origin() const override { return "tables"; }
  const std::vector<TensorInfo>& tensors() const override { return infos; }
  void read(const std::string& name, int64_t first, const Tensor& into) const override {
    std::fill_n(into.as<float>(), into.count(), 0.0F);
    if (first + into.count() == infos[0].count())
      into.as<float>()[into.count() - 1] = last.at(name);
  }

  std::map<std::string, float> last;
  std::vector<TensorInfo> infos;
};

TEST(LlamaWeights, TakeATiedTableUnderEitherNameButNotTwoDifferentOnes) {
  const std::string table = "model.embed_tokens.weight";
  const std::string head = "lm_head.weight";
  const auto match = [](const std::map<std::string, float>& values) {
    return match_weights(fixture_model("llama-tied", "vocab_size=20000"), StoredTables(values),
                         false);
  };
  EXPECT_EQ(match({{head, 1}}).stored_names.at(table), head);
  EXPECT_THAT(
      match({{head, 1}, {table, 1}, {"model.layers.0.self_attn.rotary_emb.inv_freq", 0}}).unused,
      IsEmpty());
  EXPECT_THAT(input_error_of([&] { match({{head, 1}, {table, 2}}); }),
              HasSubstr("lm_head.weight differs from model.embed_tokens.weight"));
}

}  // namespace
}  // namespace lockstep::testing
