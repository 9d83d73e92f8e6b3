// A job that fails gives one message with the cause, and the same exit code on every rank.
#include <sched.h>
#include <sys/mount.h>

#include <cmath>

#include "job.hpp"

namespace lockstep::testing {
namespace {

class Failure : public Job {
 protected:
  void expect_refusal(const std::string& flags, const std::vector<std::string>& causes) const {
    const Outcome outcome = run(training(flags), {.ranks = 3});
    expect_failure(outcome, 2, causes);
    EXPECT_THAT(outcome.out, Not(HasSubstr("step 1/")));
    EXPECT_THAT(checkpoints("out"), ElementsAre());
  }
};

TEST_F(Failure, AMistypedFlagGetsTheNearestSpelling) {
  expect_refusal("--learnign_rate 1e-4", {"--learnign_rate", "--learning_rate"});
  expect_refusal("--save_steps often", {"--save_steps", "often"});
}

TEST_F(Failure, TheLauncherPassesTheCodeOn) {
  const Outcome outcome = run(training("--do_trian"), {.ranks = 2, .record_each_rank = false});
  EXPECT_THAT(outcome.codes, ElementsAre(2));
  EXPECT_EQ(count_of(outcome.err, "lockstep: "), 1) << outcome.err;
  expect_failure(run(training("--do_trian")), 2, {"--do_train"});
}

TEST_F(Failure, AnUnknownMetricIsRefusedBeforeTheFirstStep) {
  const std::string flags = "--eval_strategy epoch --metric_for_best_model ";
  expect_refusal(flags + "f2 --load_best_model_at_end", {"f2", "exact_match, f1, loss"});
  expect_refusal(flags + "HasAns_f1 --early_stopping_patience 1", {"HasAns_f1", "exact_match"});
  folder_.write("bare.jsonl", R"({"id": "q", "question": "Who?", "context": "Ana"})");
  expect_refusal(flags + "loss --validation_file bare.jsonl", {"bare.jsonl", "no answers"});
}

TEST_F(Failure, AMissingFileIsNamed) {
  for (const std::string flag :
       {"--train_file", "--do_eval --validation_file", "--do_predict --test_file", "--deepspeed",
        "--config_name", "--tokenizer_name", "--model_name_or_path", "--resume_from_checkpoint"}) {
    SCOPED_TRACE(flag);
    expect_refusal(flag + " ./absent.json", {"absent.json"});
  }
  expect_refusal("--model_name_or_path inputs/tiny-roberta", {"tiny-roberta", "model.safetensors"});
}

TEST_F(Failure, AnOutputFolderThatIsAFileIsBadInput) {
  folder_.write("notes", "mine");
  for (const std::string path : {"notes", "notes/out"}) {
    expect_refusal("--output_dir " + path, {path + ": it cannot be the output folder"});
  }
  EXPECT_EQ(text("notes"), "mine");
}

TEST_F(Failure, ABadRowIsNamedWithItsPlace) {
  const std::string good = qa_row("q1", "Who?", "Zoë 😀 met  Ana", "Ana", 11);
  folder_.write("bytes.jsonl", good + qa_row("q2", "Who?", "Zoë 😀 met  Ana", "Ana", 15));
  expect_refusal("--train_file bytes.jsonl", {"bytes.jsonl", "line 2", "q2", "15", "11"});
  folder_.write("cut.jsonl", good + R"({"id": "q2", "quest)");
  expect_refusal("--do_predict --test_file cut.jsonl", {"cut.jsonl", "line 2"});
}

TEST_F(Failure, AQuestionThatLeavesNoRoomForTheStrideIsNamed) {
  folder_.write("long.jsonl",
                qa_row("wordy", "Who is the man in the town of the river?",
                       "Ana lives in the town by the river, near the mill.", "Ana", 0));
  expect_refusal("--train_file long.jsonl --max_seq_length 16 --doc_stride 3",
                 {"wordy", "--doc_stride 3"});
}

TEST_F(Failure, ATruncatedOrDamagedModelIsNamed) {
  train("--max_steps 1 --output_dir model");
  fs::resize_file(at("model/model.safetensors"), fs::file_size(at("model/model.safetensors")) - 1);
  expect_refusal("--model_name_or_path model", {"model/model.safetensors", "truncated"});
  expect_failure(run("inspect model"), 1, {"model.safetensors"});

  flip_middle_byte("model/checkpoint-1/model.h5");
  expect_refusal("--model_name_or_path model/checkpoint-1", {"model.h5", "checksum"});
  fs::resize_file(at("model/checkpoint-1/model.h5"), 50'000);
  expect_refusal("--model_name_or_path model/checkpoint-1", {"model.h5", "truncated"});
}

TEST_F(Failure, ADivergedLossStopsTheRun) {
  const Outcome outcome =
      run(training("--learning_rate 1e30 --warmup_steps 2 --save_steps 1"), {.ranks = 2});
  expect_failure(outcome, 1, {"step 3", "the loss is", "--learning_rate"});
  EXPECT_FALSE(fs::exists(at("out/model.safetensors")));
  expect_intact("out");
}

TEST_F(Failure, ADivergenceInTheLastStepIsFoundByTheEvaluation) {
  const std::string flags = "--learning_rate 1e30 --max_steps 1 --eval_strategy epoch";
  expect_failure(run(training(flags), {.ranks = 2}), 1, {"eval_loss is not finite", "diverged"});
  EXPECT_FALSE(fs::exists(at("out/model.safetensors")));
  EXPECT_THAT(checkpoints("out"), ElementsAre());
}

TEST_F(Failure, DamagedWeightsGiveNoPredictionsEvenWithNoLossToShowIt) {
  train("--max_steps 1 --output_dir model");
  const float damage = NAN;
  File model = File::update(at("model/model.safetensors"));
  model.write_at(model.size() - 4, &damage, 4);
  folder_.write("bare.jsonl", R"({"id": "q", "question": "Who?", "context": "Ana"})");
  const std::string flags =
      "--model_name_or_path model --no_do_train --do_predict --test_file bare.jsonl";
  expect_failure(run(training(flags), {.ranks = 2}), 1, {"an output is not finite", "damaged"});
  EXPECT_FALSE(fs::exists(at("out/predict_predictions.json")));
}

// Makes the model too big to be saved in "disk". A limit on file sizes does that anywhere. Where
// mounting is permitted, so does a small disk that only this process and its children have.
class FullDisk : public Job {
 protected:
  // The limit must leave room for the files through which the ranks share memory.
  static constexpr int64_t limit = 6 << 20;

  FullDisk() {
    fs::create_directory(at("disk"));
    mounted_ = unshare(CLONE_NEWNS) == 0 &&
               mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("test", at("disk").c_str(), "tmpfs", 0, "size=100m") == 0;
  }
  ~FullDisk() override {
    if (mounted_) umount2(at("disk").c_str(), MNT_DETACH);
  }

  static std::string job(const std::string& flags) {
    return training("--config_overrides " + small_sizes +
                    ",vocab_size=100000 --lr_scheduler_type constant --zero_stage 1 "
                    "--output_dir disk/out " +
                    flags);
  }

  void expect_clean_failure(const std::string& flags, const std::string& file) const {
    const std::vector<int64_t> before = checkpoints("disk/out");
    const auto expect = [&](const Outcome& outcome, const std::string& cause) {
      expect_failure(outcome, 1, {file, cause});
      EXPECT_FALSE(fs::exists(at(file)));
      EXPECT_EQ(checkpoints("disk/out"), before);
      expect_intact("disk/out");
    };
    expect(run(job(flags), {.ranks = 2, .file_size_limit = limit}), "File too large");
    if (!mounted_) return;
    const auto available = static_cast<int64_t>(fs::space(at("disk")).available);
    File::create(at("disk/ballast")).reserve(available - limit);
    expect(run(job(flags), {.ranks = 2}), "No space left on device");
    fs::remove(at("disk/ballast"));
  }

  bool mounted_ = false;
};

TEST_F(FullDisk, AtACheckpointItLeavesTheOneBeforeToResume) {
  succeed(job("--max_steps 1"), {.ranks = 2});
  expect_clean_failure("--max_steps 2 --save_total_limit 1", "disk/out/checkpoint-2");
  EXPECT_THAT(succeed(job("--max_steps 2"), {.ranks = 2}),
              HasSubstr("resuming from disk/out/checkpoint-1"));
}

TEST_F(FullDisk, AtTheFinalModelItLeavesARunThatFinishesWithoutTrainingAgain) {
  succeed(job("--max_steps 1 --output_dir whole"), {.ranks = 2});
  copy_as_if_killed("whole", 1, "disk/out");
  expect_clean_failure("--max_steps 1", "disk/out/model.safetensors");
  EXPECT_THAT(succeed(job("--max_steps 1"), {.ranks = 2}), Not(HasSubstr("grad_norm")));
  EXPECT_TRUE(text("disk/out/model.safetensors") == text("whole/model.safetensors"));
}

}  // namespace
}  // namespace lockstep::testing
