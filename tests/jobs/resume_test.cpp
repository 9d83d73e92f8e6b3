// When a command resumes, refuses or starts afresh, and that resuming changes nothing.
#include "job.hpp"

namespace lockstep::testing {
namespace {

using Resume = Job;

TEST_F(Resume, IsBitIdenticalInsideAnEpochAndAtItsEnd) {
  struct Layout {
    int ranks;
    std::string flags;
  };
  for (const auto& [ranks, layout] : {Layout{0, "--optim sgd --optim_args momentum=0.9"},
                                      {2, "--per_device_train_batch_size 1 --zero_stage 0"},
                                      {2, "--per_device_train_batch_size 1 --zero_stage 1"}}) {
    // Logging every third step leaves a part of the running loss in both checkpoints.
    const std::string flags = layout +
                              " --max_train_samples 10 --num_train_epochs 3 --warmup_ratio 0.2 "
                              "--logging_steps 3 --save_steps 1 --eval_strategy epoch ";
    train(flags, ranks);
    for (const int step : {5, 7}) {
      SCOPED_TRACE(fmt::format("{} from step {}", layout, step));
      copy_as_if_killed("out", step, "resumed");
      EXPECT_THAT(train(flags + "--output_dir resumed", ranks),
                  HasSubstr(fmt::format("resuming from resumed/checkpoint-{}", step)));
      for (const char* metric : {"loss", "grad_norm", "learning_rate", "eval_loss", "epoch",
                                 "train_loss", "total_flos"}) {
        EXPECT_EQ(logged("resumed", metric), logged("out", metric)) << metric;
      }
      for (const fs::path file : {"model.safetensors", "checkpoint-15/optimizer.h5",
                                  "checkpoint-15/lockstep_state.json"}) {
        EXPECT_TRUE(text("resumed" / file) == text("out" / file)) << file;
      }
      fs::remove_all(at("resumed"));
    }
    fs::remove_all(at("out"));
  }
}

TEST_F(Resume, WorksOnAnyRankCountAndStage) {
  const std::string flags = steady_adam + "--max_steps 6 --save_steps 3 ";
  train(flags + "--per_device_train_batch_size 3 --zero_stage 1", 4);
  struct Layout {
    int ranks, batch, stage;
  };
  for (const auto [ranks, batch, stage] : {Layout{3, 4, 1}, {1, 12, 0}, {2, 3, 0}}) {
    const fs::path out = fmt::format("on-{}", ranks);
    copy_as_if_killed("out", 3, out);
    const std::string log =
        train(fmt::format("{} --per_device_train_batch_size {} --zero_stage {} --output_dir {}",
                          flags, batch, stage, out.string()),
              ranks);
    EXPECT_THAT(log, HasSubstr("resuming from"));
    EXPECT_EQ(count_of(log, "the global batch stays 12"), ranks * batch == 12 ? 0 : 1);
    expect_close(logged(out, "loss"), logged("out", "loss"));
    EXPECT_LT(largest_difference(weights(out), weights("out")), 1e-5);
  }
}

TEST_F(Resume, PassesOverADamagedCheckpointAndWritesItAgain) {
  const std::string flags = "--max_steps 10 --save_steps 4 --zero_stage 1 ";
  train(flags, 2);
  const std::vector<std::function<void(const fs::path&)>> damages{
      [&](const fs::path& saved) { fs::remove(at(saved / "trainer_state.json")); },
      [&](const fs::path& saved) { fs::remove(at(saved / "lockstep_manifest.json")); },
      [&](const fs::path& saved) { fs::resize_file(at(saved / "optimizer.h5"), 50'000); },
      [&](const fs::path& saved) { flip_middle_byte(saved / "model.h5"); }};
  for (const auto& damage : damages) {
    copy_as_if_killed("out", 8, "broken");
    succeed("inspect broken");
    damage("broken/checkpoint-8");
    expect_failure(run("inspect broken"), 1, {"checkpoint-8"});
    expect_failure(run(training(flags + "--output_dir broken --resume_from_checkpoint "
                                        "broken/checkpoint-8")),
                   2, {"checkpoint-8"});

    const std::string log = train(flags + "--output_dir broken", 2);
    EXPECT_EQ(count_of(log, "warning: broken/checkpoint-8 is damaged"), 1) << log;
    EXPECT_THAT(log, HasSubstr("resuming from broken/checkpoint-4"));
    EXPECT_THAT(checkpoints("broken"), ElementsAre(4, 8, 10));
    expect_intact("broken");
    EXPECT_TRUE(text("broken/model.safetensors") == text("out/model.safetensors"));
    fs::remove_all(at("broken"));
  }
}

TEST_F(Resume, ALiveJobKeepsOthersOutAndAKilledOneIsTakenUp) {
  const std::string flags = "--lr_scheduler_type constant --save_steps 1 --save_total_limit 1 ";
  Process first = start(training(flags + "--max_steps 1000000"));
  first.wait_until([&] { return count_of(first.output(), "removed out/checkpoint-2") > 0; });
  expect_failure(run(training(flags), {.ranks = 2}), 2, {"another job is writing"});
  first.kill();  // Most of its time goes to saving, so that is where this is likely to strike.

  const std::string length = fmt::format("--max_steps {} ", checkpoints("out").back() + 2);
  const std::string log = train(flags + length);
  EXPECT_THAT(log, HasSubstr("resuming from"));
  EXPECT_THAT(log, Not(HasSubstr("warning")));
  expect_intact("out");
  train(flags + length + "--save_strategy no --output_dir unbroken");
  EXPECT_TRUE(text("out/model.safetensors") == text("unbroken/model.safetensors"));
}

TEST_F(Resume, FiftySavesOnFourRanksLeaveOneWholeCheckpoint) {
  train("--max_steps 50 --save_steps 1 --save_total_limit 1 --zero_stage 1", 4);
  EXPECT_THAT(checkpoints("out"), ElementsAre(50));
  expect_intact("out");
}

TEST_F(Resume, AFinishedJobTrainsNothingUnlessItIsMadeLonger) {
  const std::string flags = "--do_eval --lr_scheduler_type constant ";
  train(flags + "--max_steps 3", 2);
  const auto written = fs::last_write_time(at("out/model.safetensors"));
  const double loss = number("out/eval_results.json", "eval_loss");
  fs::remove(at("out/eval_results.json"));

  const std::string log = train(flags + "--max_steps 3", 2);
  EXPECT_THAT(log, HasSubstr("finished at step 3; there is nothing to train"));
  EXPECT_THAT(log, Not(HasSubstr("grad_norm")));
  EXPECT_TRUE(fs::last_write_time(at("out/model.safetensors")) == written);
  EXPECT_EQ(number("out/eval_results.json", "eval_loss"), loss);

  EXPECT_THAT(train(flags + "--max_steps 5", 2), HasSubstr("resuming from out/checkpoint-3"));
  train(flags + "--max_steps 5 --output_dir unbroken", 2);
  EXPECT_EQ(logged("out", "loss"), logged("unbroken", "loss"));
}

TEST_F(Resume, AnotherRunIsNotResumedUnasked) {
  const std::string flags = "--max_steps 4 --save_steps 2 --lr_scheduler_type polynomial ";
  train(flags);
  copy_as_if_killed("out", 2, "killed");
  const std::vector<std::pair<std::string, std::string>> changes{
      {"--seed 1", "the seed was '42' and is now '1'"},
      {"--learning_rate 0.5", "learning rate"},
      {R"(--lr_scheduler_kwargs {"power":2})", "power 2"},
      {"--weight_decay 0.1", "optimizer"},
      {"--max_train_samples 23", "training data"},
      {"--dataloader_drop_last", "data order"},
      {"--per_device_train_batch_size 3", "the global batch was 2 and is now 3"},
      {"--max_steps 1", "this run has 1"},
      {no_dropout, "model config"}};
  for (const auto& [change, cause] : changes) {
    for (const char* out : {"out", "killed"}) {
      expect_failure(run(training(fmt::format("{} {} --output_dir {}", flags, change, out))), 2,
                     {"another run", cause});
    }
  }
  const std::string asked = flags + "--output_dir killed --resume_from_checkpoint true ";
  expect_failure(run(training(asked + "--max_steps 1")), 2, {"it is at step 2"});
  EXPECT_THAT(train(asked + "--learning_rate 0.002"),
              HasSubstr("resuming, though the learning rate was '0.001' and is now '0.002'"));
}

TEST_F(Resume, AnotherRunsModelIsNotReplacedUnasked) {
  train("--max_steps 2 --save_steps 1");
  for (const std::string file : {"model.safetensors", "model.safetensors.index.json",
                                 "pytorch_model.bin", "checkpoint-9/training_args.bin"}) {
    folder_.write("taken/" + file, "theirs");
    const Outcome outcome = run(training("--max_steps 2 --output_dir taken"));
    expect_failure(outcome, 2, {"already holds a model"});
    EXPECT_THAT(outcome.out, Not(HasSubstr("damaged")));
    fs::remove_all(at("taken"));
  }
  folder_.write("taken/model.safetensors", "theirs");
  const std::string flags =
      "--max_steps 2 --output_dir taken --resume_from_checkpoint out/checkpoint-1 ";
  expect_failure(run(training(flags), {.ranks = 2}), 2, {"already holds a model"});
  EXPECT_EQ(text("taken/model.safetensors"), "theirs");
  train(flags + "--overwrite_output_dir");
  EXPECT_TRUE(text("taken/model.safetensors") == text("out/model.safetensors"));
}

TEST_F(Resume, AnEarlierRunsHigherStepsAreNeitherCountedNorDeleted) {
  train("--max_steps 1000 --save_steps 100 --save_total_limit 2 --logging_strategy no");
  const std::string flags = falling_loss + first_is_best +
                            "--max_steps 231 --eval_steps 77 --eval_delay 154 --save_steps 77 "
                            "--save_total_limit 2 --logging_strategy no ";
  EXPECT_THAT(train(flags + "--overwrite_output_dir", 2), Not(HasSubstr("resuming")));
  EXPECT_THAT(checkpoints("out"), ElementsAre(154, 231, 900, 1000));
  expect_intact("out");

  fs::remove(at("out/lockstep_state.json"));
  EXPECT_THAT(train(flags, 2), HasSubstr("resuming from out/checkpoint-231"));
}

TEST_F(Resume, AFinishedRunIsNotContinuedFromAnEarlierRunsCheckpoint) {
  train("--max_steps 2");
  train("--max_steps 3 --seed 1 --save_strategy no --overwrite_output_dir");
  expect_failure(run(training("--max_steps 5 --seed 1 --resume_from_checkpoint true")), 2,
                 {"no checkpoint to resume"});
}

TEST_F(Resume, GoingBackKeepsTheLaterCheckpoints) {
  const std::string flags = "--max_steps 4 --save_steps 2 ";
  train(flags);
  const std::string later = text("out/checkpoint-4/model.h5");
  train(flags + "--resume_from_checkpoint out/checkpoint-2 --learning_rate 0.01");
  EXPECT_TRUE(text("out/other-run-checkpoint-4/model.h5") == later);
  EXPECT_FALSE(text("out/checkpoint-4/model.h5") == later);
}

TEST_F(Resume, AnEditOfTheCheckpointsConfigIsSaidToHaveNoEffect) {
  train("--max_steps 1");
  folder_.write("out/checkpoint-1/config.json", R"({"hidden_dropout_prob": 0.5})");
  EXPECT_THAT(train("--max_steps 2", 2),
              HasSubstr("warning: out/checkpoint-1: changes to config.json have no effect"));
}

TEST_F(Resume, WithoutTrainingTheFlagIsSaidToHaveNoEffect) {
  EXPECT_THAT(train("--no_do_train --do_eval --resume_from_checkpoint true"),
              HasSubstr("warning: --resume_from_checkpoint has no effect"));
}

TEST_F(Resume, AModelOnlyCheckpointIsRefusedButServesAsAModel) {
  train("--max_steps 4 --save_steps 2 --save_only_model", 2);
  copy_as_if_killed("out", 2, "killed");
  expect_failure(run(training("--max_steps 4 --output_dir killed"), {.ranks = 2}), 2,
                 {"no optimizer.h5", "--model_name_or_path killed/checkpoint-2"});

  // The config and the tokenizer come from the checkpoint too.
  succeed(
      "train --use_cpu --model_name_or_path killed/checkpoint-2 --do_train --max_steps 1 "
      "--learning_rate 0 --train_file inputs/qa/train.json --output_dir next",
      {.ranks = 3});
  EXPECT_EQ(largest_difference(weights("next"), weights("out/checkpoint-2/model.h5")), 0);
}

}  // namespace
}  // namespace lockstep::testing
