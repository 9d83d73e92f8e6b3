// Jobs that are asked to stop, and what the same command then does.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "jobs/job.hpp"

namespace lockstep::testing {
namespace {

const std::string endless = "--lr_scheduler_type constant --max_steps 1000000 --zero_stage 1 ";
// A run always takes one step before it looks at the clock.
const std::string one_step = " --max_time 0.001 ";
const Launch requeued{.environment = {"SLURM_RESTART_COUNT=1"}};

class Stopping : public Job {
 protected:
  // Each rank leaves its process id in pid-RANK.
  Launch with_ids(int ranks) const {
    const fs::path script = folder_.write(
        "rank.sh",
        "#!/bin/sh\necho $$ > pid-$OMPI_COMM_WORLD_RANK\nexec '" LOCKSTEP_BINARY "' \"$@\"\n");
    fs::permissions(script, fs::perms::owner_all);
    return {.ranks = ranks, .binary = script};
  }
  void signal_rank(int rank, int number) const {
    ASSERT_EQ(kill(std::stoi(text(fmt::format("pid-{}", rank))), number), 0);
  }
  static void wait_for(Process& job, const std::string& words) {
    job.wait_until([&] { return count_of(job.output(), words) > 0; });
  }
  int stops_until_finished(const std::string& line, const Launch& launch = {}) const {
    for (int stops = 0; stops < 20; ++stops) {
      const Outcome outcome = run(line + one_step, launch);
      if (outcome.codes.front() == 0) return stops;
      expect_failure(outcome, 75, {"--max_time"});
    }
    return -1;
  }
  void expect_same_model(const fs::path& left, const fs::path& right) const {
    EXPECT_TRUE(text(left / "model.safetensors") == text(right / "model.safetensors"));
  }
};

TEST_F(Stopping, ASignalToOneRankSavesOnAllAndARequeueGoesOn) {
  for (const auto& [number, name] : {std::pair{SIGUSR1, "SIGUSR1"}, {SIGTERM, "SIGTERM"}}) {
    const std::string flags = endless + "--overwrite_output_dir ";
    Process job = start(training(flags), with_ids(2));
    wait_for(job, "step 3/");
    signal_rank(1, number);
    signal_rank(1, number);  // A scheduler may send it twice.
    const Outcome outcome = job.wait();
    ASSERT_EQ(checkpoints("out").size(), 1) << outcome.out << outcome.err;
    const int64_t step = checkpoints("out").front();
    expect_failure(outcome, 75, {fmt::format("at step {} of", step), "rank 1", name});

    const std::string length = fmt::format("--max_steps {} ", step + 2);
    EXPECT_THAT(
        succeed(training(flags + length), {.ranks = 2, .environment = requeued.environment}),
        HasSubstr(fmt::format("resuming from out/checkpoint-{}", step)));
    train(flags + length + "--output_dir unbroken", 2);
    expect_same_model("out", "unbroken");
    fs::remove_all(at("out"));
  }
}

TEST_F(Stopping, AStopAtEveryStepAndInEveryEvaluationChangesNothing) {
  const std::string flags =
      "--max_steps 5 --eval_strategy steps --eval_steps 2 --save_steps 4 --save_total_limit 3 " +
      first_is_best;
  train(flags + "--output_dir unbroken");
  EXPECT_EQ(stops_until_finished(training(flags)), 5);
  expect_same_model("out", "unbroken");
  for (const char* metric : {"loss", "eval_loss"}) {
    EXPECT_EQ(logged("out", metric), logged("unbroken", metric)) << metric;
  }
  EXPECT_EQ(checkpoints("out"), checkpoints("unbroken"));
  expect_intact("out");
}

TEST_F(Stopping, ARunThatKeepsOnlyModelsIsResumableAndEndsWithNoOptimizerState) {
  const std::string flags = "--max_steps 4 --save_steps 2 --save_only_model ";
  train(flags + "--output_dir unbroken");
  EXPECT_EQ(stops_until_finished(training(flags)), 3);
  expect_same_model("out", "unbroken");
  EXPECT_THAT(checkpoints("out"), ElementsAre(2, 4));
  EXPECT_FALSE(fs::exists(at("out/checkpoint-2/optimizer.h5")));
}

TEST_F(Stopping, AStopFileIsFollowedOnceEvenInTheMiddleOfGenerating) {
  const std::string line =
      "train --use_cpu --threads 1 --config_name inputs/seq2seq/tiny-t5 --do_train --train_file "
      "inputs/seq2seq/train.csv --validation_file inputs/seq2seq/train.csv --max_eval_samples 2 "
      "--predict_with_generate --eval_strategy steps --eval_steps 1 --logging_steps 1 "
      "--generation_config long.json --max_steps 1 --output_dir out --generation_max_length ";
  folder_.write("long.json", R"({"min_length": 100000})");
  Process job = start(line + "100000", {.ranks = 2});
  wait_for(job, "step 1/");
  usleep(500'000);  // Past the loss, which takes one batch.
  folder_.write("out/STOP", "");
  expect_failure(job.wait(), 75, {"at step 1 of 1", "out/STOP"});
  EXPECT_TRUE(fs::exists(at("out/STOPPED")));

  succeed(line + "4", {.ranks = 2});
  EXPECT_THAT(steps_with("out", "eval_bleu"), ElementsAre(1));
  EXPECT_FALSE(fs::exists(at("out/STOPPED")));
}

TEST_F(Stopping, TheAllocationsEndIsForeseen) {
  const auto ending_in = [](int64_t seconds) {
    return Launch{.environment = {"SLURM_JOB_ID=7",
                                  fmt::format("SLURM_JOB_END_TIME={}", time(nullptr) + seconds)}};
  };
  expect_failure(run(training("--max_steps 3 --stop_margin 1h"), ending_in(3000)), 75,
                 {"at step 1 of 3", "the allocation ends"});
  succeed(training("--max_steps 3"), ending_in(3000));
}

TEST_F(Stopping, OverwritingStartsAgainUnlessThisJobWasRequeued) {
  const std::string line = training("--max_steps 3 --overwrite_output_dir");
  const auto job = [](int id, int restarts) {
    return Launch{.environment = {fmt::format("SLURM_JOB_ID={}", id),
                                  "SLURM_JOB_END_TIME=9999999999",
                                  fmt::format("SLURM_RESTART_COUNT={}", restarts)}};
  };
  expect_failure(run(line + one_step, job(7, 0)), 75, {"step 1 of", "--overwrite_output_dir"});
  expect_failure(run(line + one_step, job(7, 0)), 75, {"step 1 of"});
  EXPECT_THAT(succeed(line, job(7, 1)), HasSubstr("resuming from"));
  EXPECT_THAT(succeed(line, job(7, 2)), HasSubstr("nothing to train"));
  // These were requeued before they had saved anything of their own.
  EXPECT_THAT(succeed(line, job(8, 1)), HasSubstr("step 1/3"));
  EXPECT_THAT(succeed(line + " --seed 1", job(8, 2)), HasSubstr("step 1/3"));
}

TEST_F(Stopping, ACommandThatNamesACheckpointGoesOnFromItsOwn) {
  train("--max_steps 4 --save_steps 1 --output_dir first");
  const std::string line = training("--max_steps 4 --resume_from_checkpoint first/checkpoint-1");
  EXPECT_EQ(stops_until_finished(line), 2);
  expect_same_model("out", "first");
  EXPECT_THAT(succeed(line), HasSubstr("nothing to train"));
}

using BackgroundSave = Stopping;

TEST_F(BackgroundSave, WritesTheBytesOfABlockingOne) {
  const std::string flags = "--max_steps 4 --save_steps 1 --zero_stage 3 ";
  EXPECT_THAT(train(flags, 3), HasSubstr("snapshot"));
  EXPECT_THAT(train(flags + "--background_save false --output_dir blocking", 3),
              Not(HasSubstr("snapshot")));
  ASSERT_THAT(checkpoints("out"), ElementsAre(1, 2, 3, 4));
  for (const int64_t step : checkpoints("out")) {
    for (const char* name : {"model.h5", "optimizer.h5"}) {
      const std::string file = fmt::format("/checkpoint-{}/{}", step, name);
      EXPECT_TRUE(text("out" + file) == text("blocking" + file)) << file;
    }
  }
}

TEST_F(BackgroundSave, IsKeptByARunThatDivergesAtTheNextStep) {
  expect_failure(run(training("--max_steps 9 --save_steps 1 --learning_rate 1e30")), 1, {"step 2"});
  EXPECT_THAT(checkpoints("out"), ElementsAre(1));
  expect_intact("out");
}

}  // namespace
}  // namespace lockstep::testing
