// What is peculiar to T5 in whole runs: a head that the config is wrong about, and f16's range.
#include "data/fake_hub.hpp"
#include "job.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/data/safetensors.hpp"

namespace lockstep::testing {
namespace {

// "base" is an untied T5 as transformers 5 saves it, with a config that calls it tied.
class T5Job : public Job {
 protected:
  T5Job() {
    fs::copy(source_path("tests/models/fixtures/t5-untied"), at("base"),
             fs::copy_options::recursive);
    fs::copy(at("inputs/seq2seq/tiny-t5"), at("base"),
             fs::copy_options::skip_existing | fs::copy_options::recursive);
    Json config = read_json(at("base/config.json"));
    config.update({{"tie_word_embeddings", true}, {"scale_decoder_outputs", false}});
    folder_.write("base/config.json", config.dump());
  }

  static std::string two_steps(const std::string& flags) {
    return "train --model_name_or_path base --do_train --train_file inputs/seq2seq/train.csv "
           "--max_steps 2 --logging_steps 1 --save_steps 2 --use_cpu --threads 1 --output_dir "
           "out " +
           flags;
  }

  void scale_base(const std::string& name, float factor) const {
    const auto source = open_safetensors(at("base"));
    std::string bytes = safetensors_header(source->tensors());
    for (const TensorInfo& info : source->tensors()) {
      std::vector<float> values(info.count());
      source->read(info.name, 0, host_view(values));
      for (float& value : values) value *= info.name == name ? factor : 1;
      bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
    }
    folder_.write("base/model.safetensors", bytes);
  }

  void expect_own_unscaled_head(const fs::path& folder) const {
    const Json config = read_json(at(folder) / "config.json");
    EXPECT_EQ(config["tie_word_embeddings"], false);
    EXPECT_EQ(config["scale_decoder_outputs"], false);
    EXPECT_LT(largest_difference(weights(folder / "model.safetensors"),
                                 weights("base/model.safetensors")),
              1e-3);
  }
};

TEST_F(T5Job, KeepsAStoredHeadThatTheConfigCallsTied) {
  succeed(two_steps("--zero_stage 3"), {.ranks = 2});
  expect_own_unscaled_head("out");
}

TEST_F(T5Job, KeepsThatHeadWhenAnAdapterIsMerged) {
  succeed(two_steps("--lora_r 2"));
  succeed("export out merged --merge");
  expect_own_unscaled_head("merged");
  // An adapter from PEFT has no copy of its base's config.
  fs::remove(at("out/base_config.json"));
  succeed("export out again --merge");
  expect_own_unscaled_head("again");
}

TEST_F(T5Job, APlanCountsThatHeadAndDownloadsNoWeights) {
  FakeHub hub;
  for (const char* name :
       {"config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"}) {
    hub.files[name] = text(fs::path("base") / name);
  }
  const auto parameters = [&](const std::string& flags) {
    const Outcome outcome =
        run("plan --json --use_cpu --cache_dir cache --model_name_or_path " + flags,
            {.environment = {"HF_HUB_OFFLINE=0", "HF_ENDPOINT=" + hub.endpoint()}});
    return parse_json(outcome.out, outcome.err)["parameters"].get<size_t>();
  };
  const size_t stored = weights("base/model.safetensors").size();
  const std::string data = " --train_file inputs/seq2seq/train.csv";
  for (const std::string name : {"base", "org/model"}) {
    EXPECT_EQ(parameters(name), stored) << name;
    EXPECT_EQ(parameters(name + data), stored) << name;
  }
  EXPECT_LT(parameters("org/model --config_overrides scale_decoder_outputs=true" + data), stored);
  for (const FakeHub::Request& request : hub.take_requests()) {
    EXPECT_NE(request.file, "model.safetensors");
  }
}

TEST_F(T5Job, StopsAndSuggestsBf16WhenItsActivationsOverflowF16) {
  scale_base("encoder.block.1.layer.1.DenseReluDense.wo.weight", 5e4F);
  expect_failure(run(two_steps("--fp16 --max_steps 100")), 1, {"--bf16"});
  succeed(two_steps("--output_dir wide"));
  succeed(two_steps("--output_dir narrow --bf16"));
  expect_close(logged("narrow", "loss"), logged("wide", "loss"), 0.02);
}

}  // namespace
}  // namespace lockstep::testing
