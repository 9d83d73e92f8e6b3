// A job's reports on every way out, and jobs whose reporters fail. tests/trackers has the readers.
#include <fmt/core.h>

#include "jobs/job.hpp"
#include "lockstep/report/metrics_file.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;

class Reports : public Job {
 protected:
  Numbers reported(const std::string& metric, const fs::path& file = "out/metrics.jsonl") const {
    Numbers values;
    for (const Observation& observation : read_metrics_file(at(file))) {
      if (const auto value = find_metric(observation.entry.metrics, metric))
        values.push_back(*value);
    }
    return values;
  }

  // Online, with a script in the place of the client.
  Launch with_client(const std::string& script, int ranks = 0) const {
    fs::permissions(folder_.write("bin/wandb", "#!/bin/sh\n" + script + "\n"),
                    fs::perms::owner_all);
    return {.ranks = ranks,
            .environment = {"WANDB_MODE=online",
                            fmt::format("PATH={}:{}", at("bin").string(), std::getenv("PATH"))}};
  }

  std::vector<fs::path> files_under(const fs::path& folder) const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(at(folder))) {
      if (entry.is_regular_file()) files.push_back(entry);
    }
    return files;
  }
};

TEST_F(Reports, AStoppedRunSaysSoAndItsResumeOnOtherRanksHasEachStepOnce) {
  const std::string flags = "--max_steps 5 --report_to all ";
  const Outcome stopped = run(training(flags + "--max_time 0.001"), with_client("touch called", 2));
  expect_failure(stopped, 75, {});
  EXPECT_THAT(text("out/report.html"), AllOf(HasSubstr("Stopped"), HasSubstr("1 of 5")));
  EXPECT_THAT(stopped.out, HasSubstr("to upload the run: wandb sync /"));
  EXPECT_FALSE(fs::exists(at("called")));
  const std::string first_lines = text("out/metrics.jsonl");
  EXPECT_EQ(count_of(first_lines, "\n"), 1);

  train(flags);
  EXPECT_THAT(text("out/metrics.jsonl"), ::testing::StartsWith(first_lines));
  EXPECT_EQ(reported("loss"), logged("out", "loss"));
  EXPECT_THAT(text("out/report.html"),
              AllOf(HasSubstr("Finished"), HasSubstr("5 of 5"), HasSubstr("time by phase"),
                    HasSubstr("tokens a second")));
}

TEST_F(Reports, ARunThatDivergesHasItsCurveAndItsCauseAndIsUploaded) {
  const Outcome outcome =
      run(training("--learning_rate 1e30 --report_to wandb"), with_client("touch called", 2));
  expect_failure(outcome, 1, {"cannot go on"});
  EXPECT_FALSE(reported("loss").empty());
  EXPECT_THAT(text("out/report.html"), AllOf(HasSubstr("Failed"), HasSubstr("cannot go on")));
  EXPECT_TRUE(fs::exists(at("called")));
  EXPECT_THAT(outcome.out, HasSubstr("warning: wandb sync did not upload all of the run"));
}

TEST_F(Reports, LaterCommandsInTheFolderOfAFinishedRunKeepItsCurves) {
  train("--max_steps 3 --do_eval");
  const std::string lines = text("out/metrics.jsonl");
  train("--max_steps 3");
  EXPECT_EQ(text("out/metrics.jsonl"), lines);
  expect_failure(run(training("--max_steps 3 --seed 1")), 2, {"another run"});
  succeed(
      "train --use_cpu --threads 1 --model_name_or_path out --output_dir out --do_eval "
      "--validation_file inputs/qa/validation.json --max_eval_samples 5");
  EXPECT_EQ(text("out/metrics.jsonl"), lines);
  EXPECT_THAT(reported("eval_loss", "out/eval_metrics.jsonl"),
              ElementsAre(number("out/eval_results.json", "eval_loss")));
}

TEST_F(Reports, SinksThatCannotWriteOnlyWarnAndChangeNothingOfTheRun) {
  train("--max_steps 4 --output_dir plain");
  for (const char* in_the_way :
       {"out/metrics.jsonl/x", "out/report.html/x", "out/runs", "out/wandb"})
    folder_.write(in_the_way, "");
  const std::string log = succeed(training("--max_steps 4 --report_to all"),
                                  {.environment = {"WANDB_LOG_MODEL=checkpoint"}});
  for (const char* sink : {"metrics.jsonl", "report.html", "TensorBoard's log", "W&B's log",
                           "making an artifact of checkpoint-4"}) {
    EXPECT_EQ(count_of(log, fmt::format("warning: {} failed, and the run goes on", sink)), 1)
        << log;
  }
  EXPECT_EQ(text("out/model.safetensors"), text("plain/model.safetensors"));
}

TEST_F(Reports, ASinkThatHangsInTheMiddleOfARunIsLeftBehindAndEveryRankExits) {
  const std::string log = succeed(training("--max_steps 6 --do_eval --report_to all"),
                                  {.ranks = 2,
                                   .environment = {"LOCKSTEP_FAULT=0,report,3,hang"},
                                   .binary = "lockstep_injectable"});
  EXPECT_THAT(
      log, AllOf(HasSubstr("eval metrics"), HasSubstr("is left incomplete: writing it has hung")));
  EXPECT_THAT(checkpoints("out"), ElementsAre(6));
}

TEST_F(Reports, ASignalEndsTheUploadOfAFinishedRun) {
  const std::string log =
      succeed(training("--max_steps 2 --report_to wandb --wandb_sync_timeout 1000"),
              with_client("kill -TERM $PPID; exec sleep 1000"));
  EXPECT_THAT(log,
              AllOf(HasSubstr("warning: wandb sync was given up"), HasSubstr("to upload the run")));
}

TEST_F(Reports, AClientThatHangsIsStoppedAtTheDeadlineAfterTheResultsAreWritten) {
  const std::string log =
      succeed(training("--max_steps 2 --do_eval --report_to wandb --wandb_sync_timeout 1"),
              with_client("exec sleep 1000", 2));
  EXPECT_THAT(log, AllOf(HasSubstr("warning: wandb sync was stopped at its timeout"),
                         HasSubstr("to upload the run: wandb sync /")));
  EXPECT_LT(log.find("eval metrics"), log.find("wandb: uploading"));
}

TEST_F(Reports, NoSecretReachesAFileOrTheLogAndNothingIsWrittenUnderHome) {
  const std::string token = "hf_MadeUpForThisTest";
  const std::string key = "0123456789abcdef0123456789abcdef01234567";
  fs::create_directory(at("home"));
  Launch launch = with_client("echo \"bad key $WANDB_API_KEY\" >&2; exit 1");
  launch.environment.insert(
      launch.environment.end(),
      {"WANDB_API_KEY=" + key, "WANDB_LOG_MODEL=checkpoint", "HOME=" + at("home").string()});
  const std::string log =
      succeed(training(fmt::format(
                  "--max_steps 2 --report_to all --token {0} --source_prefix {0}/{1}", token, key)),
              launch);
  const auto has_none = AllOf(Not(HasSubstr(token)), Not(HasSubstr(key)));
  EXPECT_THAT(log, AllOf(has_none, HasSubstr("wandb sync exited with 1; it said: bad key ...")));
  EXPECT_THAT(text("out/report.html"), HasSubstr("<td>.../...</td>"));
  for (const fs::path& file : files_under("out")) EXPECT_THAT(read_file(file), has_none) << file;
  EXPECT_TRUE(fs::is_empty(at("home")));
}

TEST_F(Reports, ArtifactsShareTheCheckpointsBytesAndOutliveRotationAndPruning) {
  const std::string log =
      succeed(training("--max_steps 6 --save_steps 2 --save_total_limit 2 --keep_optimizer_last 1 "
                       "--report_to wandb"),
              {.environment = {"WANDB_LOG_MODEL=checkpoint", "WANDB_DIR=elsewhere"}});
  EXPECT_THAT(log, HasSubstr("to upload the run and its 4 artifacts"));
  EXPECT_THAT(checkpoints("out"), ElementsAre(4, 6));
  EXPECT_FALSE(fs::exists(at("out/checkpoint-4/optimizer.h5")));
  EXPECT_EQ(files_under("elsewhere/wandb").size(), 2);  // The run, and the mark of its owner.
  const fs::path kept = *fs::directory_iterator(at("out/wandb/artifacts"));
  EXPECT_THAT(checkpoints(kept), ElementsAre(2, 4, 6));
  expect_intact(kept);
  EXPECT_TRUE(fs::exists(kept / "checkpoint-4/optimizer.h5"));
  EXPECT_TRUE(fs::equivalent(kept / "checkpoint-4/model.h5", at("out/checkpoint-4/model.h5")));
  EXPECT_TRUE(fs::equivalent(kept / "final-6/model.safetensors", at("out/model.safetensors")));
}

}  // namespace
}  // namespace lockstep::testing
