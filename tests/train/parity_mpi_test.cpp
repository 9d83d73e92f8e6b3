// Whole runs against those of transformers' Trainer, from tests/reference/make_model_fixtures.py.
#include "lockstep/base/json.hpp"
#include "lockstep/train/job.hpp"
#include "parallel/ranks_rig.hpp"

namespace lockstep::testing {
namespace {

fs::path runs_folder() { return source_path("tests/train/fixtures/parity"); }

std::vector<double> logged(const Json& state, const std::string& key) {
  std::vector<double> values;
  for (const Json& entry : state.at("log_history")) {
    if (entry.contains(key)) values.push_back(entry.at(key));
  }
  return values;
}

void expect_curves(const Json& reference, const fs::path& output) {
  const Json state = read_json(output / "trainer_state.json");
  for (const std::string key : {"loss", "grad_norm", "learning_rate"}) {
    const std::vector<double> got = logged(state, key);
    const std::vector<double> wanted = reference.at(key);
    ASSERT_EQ(got.size(), wanted.size()) << key;
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_NEAR(got[i], wanted[i], parity_tolerance * wanted[i]) << key << " at step " << i + 1;
    }
  }
}

// Where the true gradient is zero, Adam with its usual epsilon scales rounding noise up into steps
// that no two programs share. Those tensors have no effect on the loss, and are held only to the
// distance that Adam can cover. The other runs, with SGD or a large epsilon, compare every tensor.
void expect_weights(const std::string& family, const Json& reference, const fs::path& output) {
  const Tensors start = read_tensors(fixture_of(family));
  const Tensors wanted = read_tensors(runs_folder() / (family + ".safetensors"));
  Tensors got = read_tensors(output);
  const std::vector<std::string> noisy = reference.at("moved_by_noise");
  const std::vector<double> rates = reference.at("learning_rate");
  const double reach = std::accumulate(rates.begin(), rates.end(), 0.0);
  EXPECT_EQ(got.size(), wanted.size());
  for (const auto& [name, values] : wanted) {
    if (std::ranges::count(noisy, name) > 0) {
      EXPECT_LE(largest_difference(got[name], start.at(name)), 1.1 * reach) << name;
    } else {
      EXPECT_LE(relative_difference(got[name], values), parity_tolerance) << name;
    }
  }
}

class ParityTest : public RanksTest {
 protected:
  void expect_trainers_run(const std::string& family) const {
    const Json reference = read_json(runs_folder() / (family + ".json"));
    const int64_t share = reference.at("global_batch").get<int64_t>() / world().size();
    for (const int stage : {0, 1}) {
      for (const int64_t accumulation : {int64_t{1}, share}) {
        SCOPED_TRACE(fmt::format("stage {}, accumulation {}", stage, accumulation));
        const SharedFolder output;
        std::vector<std::string> words = reference.at("flags");
        words.insert(
            words.end(),
            {"--do_train", "--save_strategy=no", "--output_dir", output.path(),
             "--model_name_or_path", fixture_of(family), "--tokenizer_name", runs_folder(),
             "--train_file", runs_folder() / "train.jsonl", fmt::format("--zero_stage={}", stage),
             fmt::format("--per_device_train_batch_size={}", share / accumulation),
             fmt::format("--gradient_accumulation_steps={}", accumulation)});
        Log silent;
        Phase phase;
        run_job({worker(), silent, phase}, parse_train_options(words, world().size()));
        on_root([&] {
          expect_curves(reference, output.path());
          expect_weights(family, reference, output.path());
        });
      }
    }
  }
};

TEST_P(ParityTest, RobertaFollowsTrainerUnderAdamW) { expect_trainers_run("roberta"); }

TEST_P(ParityTest, DistilBertFollowsTrainerUnderAdamWWithOtherBetasAndEpsilon) {
  expect_trainers_run("distilbert");
}

TEST_P(ParityTest, BertFollowsTrainerUnderSgdWithMomentum) { expect_trainers_run("bert"); }

TEST_P(ParityTest, XlmRobertaFollowsTrainerUnderUnclippedSgd) {
  expect_trainers_run("xlm-roberta");
}

INSTANTIATE_TEST_SUITE_P(, ParityTest, ::testing::Values(Hardware::host, Hardware::gpu),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::testing
