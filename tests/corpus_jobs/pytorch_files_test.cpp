// Whole runs from pytorch_model.bin.
#include "jobs/job.hpp"

namespace lockstep::testing {
namespace {

using PyTorchFiles = Job;

TEST_F(PyTorchFiles, ServeEveryCommandAsSafetensorsDo) {
  for (const char* name : {"safe", "pickled"}) {
    fs::copy(source_path("tests/models/fixtures/t5-tied"), at(name));
    fs::copy(at("inputs/seq2seq/tiny-t5"), at(name),
             fs::copy_options::skip_existing | fs::copy_options::recursive);
  }
  fs::remove(at("pickled/model.safetensors"));
  fs::copy(source_path("tests/data/fixtures/torch/t5-tied"), at("pickled"));
  succeed("export pickled exported");
  const std::string flags =
      " --do_train --train_file inputs/seq2seq/train.csv --max_steps 1 --use_cpu --threads 1 ";
  succeed("plan --output_dir out --model_name_or_path pickled" + flags);
  for (const std::string name : {"safe", "pickled", "exported"}) {
    succeed("train --model_name_or_path " + name + flags + "--output_dir out-" + name);
    EXPECT_TRUE(text("out-" + name + "/model.safetensors") == text("out-safe/model.safetensors"));
  }
  const auto generated = [&](const std::string& name) {
    const Outcome outcome = run("generate " + name + " --prompt go --max_new_tokens 3 --use_cpu");
    EXPECT_THAT(outcome.codes, ElementsAre(0)) << outcome.err;
    return outcome.out;
  };
  EXPECT_EQ(generated("pickled"), generated("safe"));
}

}  // namespace
}  // namespace lockstep::testing
