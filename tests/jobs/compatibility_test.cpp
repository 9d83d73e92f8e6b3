// Runs that a released Lockstep wrote, in format 1, are taken up with the same command.
#include "tuning_job.hpp"

namespace lockstep::testing {
namespace {

using Compatibility = TuningJob;

const std::string released = "tests/jobs/fixtures/format-1/out";
const std::string same_command = "train tests/jobs/fixtures/format-1/flags.yaml";

TEST_F(Compatibility, AReleasedCheckpointResumesToTheReleasedResult) {
  for (const char* flags : {"", " --zero_stage 3"}) {
    SCOPED_TRACE(flags);
    copy_as_if_killed(released, 3, "out");
    const std::string log = succeed(same_command + flags, {.ranks = 2});
    EXPECT_THAT(log, HasSubstr("resuming from out/checkpoint-3"));
    EXPECT_THAT(log, Not(HasSubstr("warning")));
    // Another processor rounds otherwise.
    for (const char* metric : {"loss", "grad_norm", "learning_rate", "train_loss", "total_flos"}) {
      expect_close(logged("out", metric), logged(released, metric));
    }
    EXPECT_EQ(tensors_in("out"), tensors_in(released));
    EXPECT_LT(largest_difference(weights("out"), weights(released)), 1e-5);
    expect_intact("out");
    fs::remove_all(at("out"));
  }
}

TEST_F(Compatibility, AReleasedCommandGivesTheReleasedResultFromTheStart) {
  succeed(same_command, {.ranks = 2});
  expect_close(logged("out", "loss"), logged(released, "loss"));
  EXPECT_LT(largest_difference(weights("out"), weights(released)), 1e-5);
}

TEST_F(Compatibility, AReleasedRunThatFinishedTrainsNothing) {
  fs::copy(at(released), at("out"), fs::copy_options::recursive);
  succeed("inspect out");
  succeed("export out/checkpoint-3 exported");
  EXPECT_EQ(weights("exported"), weights("out/checkpoint-3/model.h5"));
  EXPECT_THAT(succeed(same_command, {.ranks = 2}), HasSubstr("there is nothing to train"));
}

TEST_F(Compatibility, AReleasedRunIsNotTakenForOneInBf16OrWithFrozenWeights) {
  fs::copy(at(released), at("out"), fs::copy_options::recursive);
  expect_failure(run(same_command + " --bf16"), 2, {"another run", "precision"});
  expect_failure(run(same_command + " --freeze bias"), 2, {"another run", "trained weights"});
}

class ReleasedCheckpoint : public TuningJob {
 protected:
  static fs::path fixture(const std::string& name) {
    return "tests/jobs/fixtures/format-1/" + name;
  }

  // `command` resumes the run at step 2, and must end as the released binary did.
  void expect_same_end(const std::string& name, const std::string& command) const {
    succeed("inspect " + fixture(name + "/checkpoint-2").string());
    copy_as_if_killed(fixture(name), 2, "out");
    const std::string log = succeed(command + " " + fixture(name + ".yaml").string());
    EXPECT_THAT(log, HasSubstr("resuming from out/checkpoint-2"));
    EXPECT_THAT(log, Not(HasSubstr("warning")));
    expect_close(logged("out", "loss"), logged(fixture(name), "loss"));
  }
};

TEST_F(ReleasedCheckpoint, OfAModelAloneExportsAndStartsARun) {
  const fs::path run = fixture("model-only");
  const std::string checkpoint = run / "checkpoint-2";
  succeed("inspect " + checkpoint);
  succeed("export " + checkpoint + " exported");
  EXPECT_EQ(tensors_in("exported"), tensors_in(run));
  EXPECT_EQ(weights("exported"), weights(run));

  for (const std::string& model : {checkpoint, std::string("exported")}) {
    succeed(
        "train --use_cpu --threads 1 --do_eval --validation_file inputs/seq2seq/validation.csv "
        "--output_dir out --model_name_or_path " +
        model);
    // The released loss is that of the weights before they were rounded to bf16.
    expect_close({number("out/eval_results.json", "eval_loss")}, logged(run, "eval_loss"), 0x1p-8);
  }
}

TEST_F(ReleasedCheckpoint, OfAnAdapterResumesExportsAndMerges) {
  const std::string commit(40, '0');
  const fs::path base = "hub/models--fixtures--llama";
  folder_.write(base / "refs/main", commit);
  fs::create_directories(at(base / "snapshots"));
  fs::copy(at(fixture_models + "llama-tied"), at(base / "snapshots" / commit));

  expect_same_end("lora", "train");
  const std::string adapter = "adapter_model.safetensors";
  EXPECT_LT(largest_difference(weights("out/" + adapter), weights(fixture("lora") / adapter)),
            1e-5);

  const std::string checkpoint = fixture("lora/checkpoint-2");
  succeed("export " + checkpoint + " adapter");
  EXPECT_EQ(weights("adapter/" + adapter), weights(checkpoint + "/model.h5"));
  succeed("export " + checkpoint + " merged --merge --cache_dir hub");
  expect_close({eval_loss_of("merged")}, {eval_loss_of(checkpoint, "--cache_dir hub")});
}

TEST_F(ReleasedCheckpoint, OfATranslatorResumesAndExportsWithItsFrozenTable) {
  expect_same_end("translator", "train -config");
  EXPECT_LT(largest_difference(weights("out"), weights(fixture("translator"))), 1e-5);
  succeed("export " + fixture("translator/checkpoint-2").string() + " exported");
  EXPECT_EQ(tensors_in("exported"), tensors_in(fixture("translator")));
}

}  // namespace
}  // namespace lockstep::testing
