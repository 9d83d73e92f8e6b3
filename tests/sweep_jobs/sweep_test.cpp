// Whole sweeps, run as a user does.
#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "jobs/job.hpp"
#include "jobs/tuning_job.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "support/images.hpp"

namespace lockstep::testing {
namespace {

using ::testing::Each;
using ::testing::IsEmpty;

const std::string by_loss = "metric: {name: eval/loss}, ";

// A port on the loopback interface that never answers.
class SilentServer {
 public:
  SilentServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_, name, size) != 0 || listen(socket_, 8) != 0 ||
        getsockname(socket_, name, &size) != 0) {
      throw RunError("cannot listen: {}", system_message());
    }
    port_ = ntohs(address.sin_port);
  }
  ~SilentServer() { close(socket_); }
  SilentServer(const SilentServer&) = delete;
  SilentServer& operator=(const SilentServer&) = delete;

  std::string endpoint() const { return fmt::format("http://127.0.0.1:{}", port_); }
  bool was_called() const {
    pollfd waiting{.fd = socket_, .events = POLLIN};
    return poll(&waiting, 1, 0) != 0;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
};

class Sweep : public Job {
 protected:
  // `file` is the inside of a YAML mapping. Trials take two steps, unless they are told otherwise.
  std::string sweeping(const std::string& file, const std::string& flags) const {
    folder_.write("sweep.yaml", "{" + file + "}");
    return "sweep sweep.yaml" + training(falling_loss + "--max_steps 2 " + flags).substr(5);
  }

  Json ranking() const { return read_json(at("out/ranking.json")); }
  // One member of each trial, best first.
  std::vector<std::string> column(const std::string& key) const {
    const Json all = ranking();
    std::vector<std::string> texts;
    for (const Json& trial : all["trials"]) texts.push_back(trial[key]);
    return texts;
  }
  pid_t process_in(const fs::path& trial) const {
    const std::string holder = text(trial / ".lockstep-lock");  // "process 123 on HOST"
    return std::stoi(holder.substr(holder.find(' ')));
  }
  // Those whose files are all there, in their listed sizes.
  int whole_artifacts_in(const fs::path& trial) const {
    int count = 0;
    for (const fs::path& list : fs::recursive_directory_iterator(at(trial / "wandb/artifacts"))) {
      const fs::path folder = list.parent_path() / list.stem();
      if (list.extension() != ".json" || !fs::is_directory(folder)) continue;
      const Json files = read_json(list).at("files");
      const auto is_whole = [&](const Json& file) {
        return fs::file_size(folder / file["name"].get<std::string>()) == file["size"];
      };
      count += !files.empty() && std::ranges::all_of(files, is_whole) ? 1 : 0;
    }
    return count;
  }
  bool has(const fs::path& name) const { return fs::exists(at(name)); }
};

// With one folder for all, rotation would count an earlier trial's checkpoints and remove new ones.
TEST_F(Sweep, TwentyTrialsOfAViTKeepEveryBestCheckpointAndEveryArtifact) {
  write_image_folder(at("pets"), {"cat", "dog", "fox"}, 8);
  const std::string log = succeed(
      "sweep inputs/vit_sweep.yaml --use_cpu --threads 1 --config_name inputs/tiny-vit "
      "--train_dir pets --fp16 --evaluation_strategy epoch --save_strategy epoch "
      "--logging_strategy epoch --save_total_limit 2 --load_best_model_at_end "
      "--metric_for_best_model accuracy --report_to wandb --output_dir out",
      {.ranks = 2, .environment = {"WANDB_LOG_MODEL=checkpoint"}});
  EXPECT_THAT(log, HasSubstr("starts on rank 1"));
  EXPECT_THAT(log, HasSubstr("wandb sync out/trial-*/wandb/offline-run-*"));
  EXPECT_EQ(column("state"), std::vector<std::string>(20, "finished"));
  const Json trials = ranking()["trials"];
  double score_above = 1;
  for (const Json& trial : trials) {
    const fs::path folder = "out" / fs::path(trial["name"].get<std::string>());
    SCOPED_TRACE(folder);
    const Json state = read_json(at(folder / "trainer_state.json"));
    EXPECT_TRUE(has(fs::path(state["best_model_checkpoint"].get<std::string>()) / "model.h5"));
    EXPECT_EQ(trial["score"], state["best_metric"]);
    EXPECT_LE(trial["score"], std::exchange(score_above, trial["score"]));
    const int epochs = trial["parameters"]["epochs"];
    EXPECT_THAT(checkpoints(folder), ::testing::SizeIs(std::min(epochs, 2)));
    EXPECT_EQ(whole_artifacts_in(folder), epochs + 1);  // The final model is one too.
  }
}

TEST_F(Sweep, EveryTaskCanBeSweptAndItsWinnerRepeated) {
  fs::create_directory_symlink(source_path("tests"), at("tests"));
  const std::vector<std::pair<std::string, std::string>> sweeps{
      {"metric: {name: eval/chrf, goal: maximize}, parameters: {lr: {values: [1e-3, 1e-2]}}",
       "--config_name inputs/seq2seq/tiny-t5 --train_file inputs/seq2seq/train.csv "
       "--validation_file inputs/seq2seq/validation.csv --max_eval_samples 2 --do_eval "
       "--predict_with_generate --generation_max_length 4 --max_steps 2 --output_dir out"},
      {"parameters: {lora_r: {value: 2}, lora_alpha: {values: [2, 8]}}",
       fmt::format("--model_name_or_path {}llama-tied --tokenizer_name {} --train_file {} "
                   "--max_steps 2 --learning_rate 1e-2 --output_dir out",
                   fixture_models, fixture_language, fixture_rows)},
      {"metric: {name: val_ppl}, parameters: {dropout: {value: 0.2}, rnn_size: {values: [4, 6]}}",
       "-config inputs/opennmt/toy.yaml -train_steps 2 -dropout 0.5 -save_model out"}};
  for (const auto& [file, flags] : sweeps) {
    SCOPED_TRACE(flags);
    fs::remove_all(at("out"));
    folder_.write("sweep.yaml", "{method: grid, " + file + "}");
    succeed("sweep sweep.yaml --use_cpu --threads 1 " + flags);
    ASSERT_THAT(column("state"), ElementsAre("finished", "finished"));
    const std::vector<std::string> names = column("name");
    const std::string command = ranking()["best_command"];
    succeed(command.substr(command.find(" train ")));
    const std::string model =
        has("out/trial-001/config.json") ? "/model.safetensors" : "/adapter_model.safetensors";
    const std::vector<float> repeated = weights("out/repeat-of-" + names[0] + model);
    EXPECT_EQ(repeated, weights("out/" + names[0] + model));
    EXPECT_NE(repeated, weights("out/" + names[1] + model));
  }
}

TEST_F(Sweep, TrialsOnGroupsOfRanksAreTheRunsThatTrainWouldMake) {
  const std::string log =
      succeed(sweeping(by_loss + "method: grid, parameters: {lr: {values: [1e-3, 1e-3, 4e-3]}}",
                       "--ranks_per_trial 2 --zero_stage 1 --token SECRET --save_steps 1"),
              {.ranks = 4});
  EXPECT_THAT(log, HasSubstr("starts on ranks 2 to 3"));
  EXPECT_THAT(column("name"), ElementsAre("trial-003", "trial-001", "trial-002"));
  // Equal settings, other ranks and another folder: each began from fresh weights.
  EXPECT_EQ(logged("out/trial-001", "loss"), logged("out/trial-002", "loss"));
  EXPECT_THAT(checkpoints("out/trial-002"), ElementsAre(1, 2));
  EXPECT_THAT(text("out/trial-002/train.log"), HasSubstr("saved the final model"));
  EXPECT_EQ(ranking()["trials"][0]["score"],
            number("out/trial-003/eval_results.json", "eval_loss"));

  const std::string command = ranking()["best_command"];
  EXPECT_THAT(log, HasSubstr(command));
  EXPECT_THAT(command, ::testing::StartsWith("mpirun -np 2 "));
  succeed(command.substr(command.find(" train ")), {.ranks = 2});
  EXPECT_EQ(weights("out/repeat-of-trial-003/model.safetensors"),
            weights("out/trial-003/model.safetensors"));

  EXPECT_THAT(log, Not(HasSubstr("SECRET")));
  for (const fs::path& file : fs::recursive_directory_iterator(at("out"))) {
    if (!fs::is_regular_file(file)) continue;
    EXPECT_EQ(count_of(read_file(file), "SECRET"), 0) << file;
  }
  EXPECT_THAT(text("out/report.html"), HasSubstr("trial-003"));
  EXPECT_THAT(text("out/metrics.jsonl"), HasSubstr("trial-003"));
}

TEST_F(Sweep, WithoutAMetricTheLowestLossWinsDespiteGreaterIsBetter) {
  succeed(sweeping("method: grid, parameters: {seed: {value: 1}}", "--greater_is_better true"));
  EXPECT_EQ(ranking()["metric"], "eval_loss");
  EXPECT_EQ(ranking()["goal"], "minimize");
}

TEST_F(Sweep, NoGroupWaitsForALongTrialAndAStopReachesThemAll) {
  const std::string line = sweeping(
      by_loss + "method: grid, parameters: {max_steps: {values: [100000, 1, 2, 99999, 3]}}",
      "--eval_steps 100000 --save_steps 100000");
  Process job = start(line, {.ranks = 2});
  job.wait_until([&] {
    return has("out/trial-004/train.log") && count_of(text("out/trial-004/train.log"), "loss") > 1;
  });
  expect_failure(run(line), 2, {"another job is writing to this folder"});
  ::kill(process_in("out/trial-004"), SIGUSR1);
  expect_failure(job.wait(), 75, {"stopped the sweep"});
  EXPECT_THAT(column("state"), ElementsAre("finished", "finished", "interrupted", "interrupted"));
  EXPECT_THAT(checkpoints("out/trial-001"), ::testing::SizeIs(1));
  EXPECT_THAT(checkpoints("out/trial-004"), ::testing::SizeIs(1));
  EXPECT_FALSE(has("out/trial-005"));

  Process again = start(line, {.ranks = 2});
  again.wait_until([&] { return count_of(text("out/trial-004/train.log"), "resuming from") > 0; });
  folder_.write("out/STOP", "");
  expect_failure(again.wait(), 75, {"out/STOP was found"});
  EXPECT_TRUE(has("out/STOPPED"));
}

TEST_F(Sweep, AKilledSweepResumesWithoutANetworkAndEndsAsAnUnbrokenOne) {
  const std::string line = sweeping(
      by_loss +
          "method: grid, parameters: {lr: {values: [1e-3, 2e-3]}, max_steps: {values: [300, 2]}}",
      "--eval_steps 300 --save_steps 10 --save_total_limit 2 --report_to wandb ");
  succeed(line + "--output_dir unbroken --save_strategy no");

  const SilentServer server;  // Any request to the Hub or to W&B would arrive here.
  const Launch two{.ranks = 2,
                   .environment = {"HF_HUB_OFFLINE=0", "HF_ENDPOINT=" + server.endpoint(),
                                   "WANDB_BASE_URL=" + server.endpoint()}};
  Process job =
      start(line, {.ranks = 2, .record_each_rank = false, .environment = two.environment});
  job.wait_until([&] { return !checkpoints("out/trial-003").empty(); });
  ::kill(process_in("out/trial-003"), SIGKILL);
  EXPECT_THAT(job.wait().codes, Each(Not(0)));

  EXPECT_THAT(succeed(line, two), HasSubstr("trial-003 resumes"));
  EXPECT_THAT(text("out/trial-003/train.log"), HasSubstr("resuming from"));
  EXPECT_THAT(column("state"), ElementsAre("finished", "finished", "finished", "finished"));
  for (const std::string& name : column("name")) {
    EXPECT_EQ(weights("out/" + name + "/model.safetensors"),
              weights("unbroken/" + name + "/model.safetensors"));
  }
  EXPECT_FALSE(server.was_called());
}

TEST_F(Sweep, ADivergedTrialIsRecordedAndAFailedOneIsTriedAgain) {
  const std::string line = sweeping(
      by_loss +
          "method: grid, parameters: {lr: {values: [1e30, 1e-3]}, eval_steps: {values: [1, 9]}, "
          "train_file: {values: [late.json, inputs/qa/train.json]}}",
      "--max_steps 4 --count 7");
  succeed(line, {.ranks = 2});
  // It shows in an evaluation for the first of these, and in a step for the second.
  EXPECT_THAT(column("state"), ElementsAre("finished", "failed", "diverged", "failed", "failed",
                                           "diverged", "failed"));
  EXPECT_THAT(column("note")[1], HasSubstr("late.json"));

  fs::copy(at("inputs/qa/train.json"), at("late.json"));
  const std::string log = succeed(line + " --count 8");
  EXPECT_THAT(log, Not(HasSubstr("trial-002 resumes")));
  EXPECT_EQ(std::ranges::count(column("state"), "finished"), 4);
}

TEST_F(Sweep, FailuresEndItOnlyIfTheirValuesAreNotToBlameAndNeverTwice) {
  const std::string line = sweeping(by_loss + "method: grid, parameters: {seed: {min: 1, max: 6}}",
                                    "--save_strategy no");
  succeed(line);
  // Now no trial can open its log.
  Json ledger = read_json(at("out/lockstep_sweep.json"));
  for (Json& trial : ledger["trials"]) {
    trial["state"] = "interrupted";
    const fs::path log = at("out") / trial["name"].get<std::string>() / "train.log";
    fs::remove(log);
    fs::create_directory(log);
  }
  write_json(at("out/lockstep_sweep.json"), ledger);
  expect_failure(run(line), 1, {"5 trials in a row failed", "train.log"});
  fs::remove(at("out/trial-006/train.log"));
  EXPECT_THAT(succeed(line), HasSubstr("5 trials failed"));

  succeed(sweeping(by_loss + "method: grid, parameters: {train_file: {values: [a.json, b.json, "
                             "c.json, d.json, e.json, inputs/qa/train.json]}}",
                   "--output_dir other"));
}

TEST_F(Sweep, OutOfTimeItStillAdvancesAtEachStart) {
  const std::string line =
      sweeping("metric: {name: loss}, method: grid, parameters: {max_steps: {values: [1, 2]}}",
               "--eval_strategy no --report_to tensorboard --logging_dir boards ");
  expect_failure(run(line + "--max_time 0.001"), 75, {"--max_time"});
  EXPECT_THAT(column("state"), ElementsAre("finished"));
  expect_failure(run(line + "--max_time 0.001"), 75, {"trial-002 had to stop: --max_time"});
  EXPECT_THAT(checkpoints("out/trial-002"), ElementsAre(1));
  succeed(line);
  EXPECT_THAT(steps_with("out/trial-002", "loss"), ElementsAre(1, 2));
  EXPECT_TRUE(fs::directory_iterator(at("boards/trial-002"))->is_regular_file());
}

TEST_F(Sweep, HyperbandEndsAPoorTrialOnAllItsRanksAndOnlyTheBestKeepWeights) {
  succeed(sweeping(by_loss + "early_terminate: {type: hyperband, min_iter: 2}, method: grid, "
                             "parameters: {lr: {values: [2e-3, 1e-5, 4e-3]}}",
                   "--max_steps 5 --ranks_per_trial 2 --keep_trials 1"),
          {.ranks = 2});
  EXPECT_THAT(column("name"), ElementsAre("trial-003", "trial-001", "trial-002"));
  EXPECT_THAT(column("state"), ElementsAre("finished", "finished", "stopped early"));
  EXPECT_THAT(steps_with("out/trial-002", "loss"), ElementsAre(1, 2));
  EXPECT_TRUE(has("out/trial-003/model.safetensors"));
  EXPECT_THAT(checkpoints("out/trial-003"), ElementsAre(5));
  for (const std::string name : {"out/trial-001", "out/trial-002"}) {
    EXPECT_FALSE(has(name + "/model.safetensors"));
    EXPECT_THAT(checkpoints(name), IsEmpty());
    EXPECT_TRUE(has(name + "/eval_results.json"));
  }
}

TEST_F(Sweep, ItEndsAtItsTargetOrItsStopFile) {
  const std::string line = sweeping(
      "metric: {name: loss, target: 100}, method: random, parameters: {lr: {min: 0, max: 0.01}}",
      "--count 3");
  folder_.write("out/STOP", "");
  expect_failure(run(line), 75, {"out/STOP was found"});
  EXPECT_TRUE(has("out/STOPPED"));
  EXPECT_THAT(succeed(line), HasSubstr("reached the target"));
  EXPECT_THAT(column("name"), ElementsAre("trial-001"));
  EXPECT_FALSE(has("out/STOPPED"));
}

TEST_F(Sweep, AnotherSweepsFolderIsNeitherResumedNorHarmed) {
  const std::string file = by_loss + "method: grid, parameters: {lr: {values: [1e-3]}}";
  succeed(sweeping(file, ""));
  const std::vector<float> first = weights("out/trial-001/model.safetensors");
  expect_failure(run(sweeping(file, "--seed 1")), 2, {"another sweep", "the seed was '42'"});
  succeed(sweeping(file, "--seed 1 --overwrite_output_dir --keep_trials 1"));
  EXPECT_THAT(column("name"), ElementsAre("trial-002"));
  EXPECT_EQ(weights("out/trial-001/model.safetensors"), first);

  Json ledger = read_json(at("out/lockstep_sweep.json"));
  ledger["trials"][0]["values"]["lr"] = "1e";
  write_json(at("out/lockstep_sweep.json"), ledger);
  expect_failure(run(sweeping(file, "--seed 1")), 2, {"lockstep_sweep.json", "is damaged"});
}

TEST_F(Sweep, BadInputIsFoundBeforeAnyTrial) {
  const std::string grid = "method: grid, parameters: {lr: {values: [1e-3, 1e-4]}}";
  expect_failure(run(sweeping(grid, "--ranks_per_trial 2"), {.ranks = 3}), 2, {"does not divide"});
  expect_failure(run(sweeping(grid, "--train_file absent.json"), {.ranks = 2}), 2, {"absent.json"});
  expect_failure(run(sweeping(grid, "--lerning_rate 1")), 2,
                 {"lockstep: unknown option --lerning_rate"});
  expect_failure(run(sweeping("metric: {name: eval/bleu}, " + grid, "")), 2,
                 {"sweep.yaml: metric eval/bleu", "exact_match"});
  expect_failure(run(sweeping("method: random, parameters: {lr: {min: 0, max: 0.1}}", "")), 2,
                 {"--count"});
  EXPECT_FALSE(has("out"));
}

TEST_F(Sweep, RunsOfAnAgentGetFoldersOfTheirOwn) {
  const std::string line = training("--output_dir out/$WANDB_RUN_ID --epochs=1 --batch_size=12");
  succeed(line, {.environment = {"WANDB_RUN_ID=ab12"}});
  EXPECT_THAT(steps_with("out/ab12", "loss"), ElementsAre(1, 2));
  expect_failure(run(line), 2, {"WANDB_RUN_ID is not set"});
}

}  // namespace
}  // namespace lockstep::testing
