// Whole commands as users write them, and what they print and leave behind.
#include <cctype>
#include <cmath>

#include "data/fake_hub.hpp"
#include "job.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::IsSupersetOf;

class Command : public Job {
 protected:
  void serve(const fs::path& model) {
    for (const char* file :
         {"config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"}) {
      hub_.files[file] = text(model / file);
    }
  }
  Launch online(int ranks) const {
    return {.ranks = ranks,
            .environment = {"HF_HUB_OFFLINE=0", "HF_ENDPOINT=" + hub_.endpoint(),
                            "HF_HOME=" + at("cache").string()}};
  }

  FakeHub hub_;
};

TEST_F(Command, AUsualSquadJobRunsFromFlagsOrJsonOrYamlAndHidesItsToken) {
  train("--max_steps 1 --output_dir own");
  serve("own");
  const std::string token = "hf_SECRET";
  const std::vector<std::pair<std::string, std::string>> options{
      {"model_name_or_path", "own"},
      {"config_name", "org/model"},
      {"tokenizer_name", "org/model"},
      {"token", token},
      {"train_file", "inputs/qa/train.json"},
      {"validation_file", "inputs/qa/validation.json"},
      {"report_to", "wandb"},
      {"do_train", "true"},
      {"do_eval", "true"},
      {"learning_rate", "4e-5"},
      {"warmup_ratio", "0.2"},
      {"num_train_epochs", "4"},
      {"max_seq_length", "384"},
      {"doc_stride", "128"},
      {"per_device_train_batch_size", "32"},
      {"per_device_eval_batch_size", "32"},
      {"save_strategy", "steps"},
      {"save_steps", "2"},
      {"save_total_limit", "4"},
      {"evaluation_strategy", "steps"},
      {"eval_steps", "2"},
      {"eval_accumulation_steps", "10"},
      {"logging_strategy", "steps"},
      {"logging_steps", "3"},
      {"load_best_model_at_end", "true"},
      {"metric_for_best_model", "exact_match"},
      {"output_dir", "out"},
      {"overwrite_output_dir", "true"},
      {"run_name", "roberta-squad"},
      {"deepspeed", "inputs/ds_config_zero1.json"},
      {"seed", "50"},
      {"use_cpu", "true"}};
  std::string flags;
  std::string json;
  std::string yaml;
  for (const auto& [name, value] : options) {
    const char* quote = value == "true" || std::isdigit(value.front()) != 0 ? "" : "\"";
    flags += fmt::format(" --{} {}", name, value == "true" ? "" : value);
    json += fmt::format(R"({0}"{1}": {2}{3}{2})", json.empty() ? "{" : ",\n", name, quote, value);
    yaml += fmt::format("{}: {}\n", name, value);
  }
  const ScratchFolder apart;
  Numbers losses;
  for (const std::string& words : {flags, apart.write("job.json", json + "}").string(),
                                   apart.write("job.yaml", yaml).string()}) {
    const std::string log = succeed("train " + words, online(4));
    for (const char* part :
         {"run: roberta-squad", "4 ranks", "steps: 12", "global batch 128", "ZeRO stage 1", "wandb",
          "--eval_accumulation_steps", "loaded the best model on 4 ranks"}) {
      EXPECT_THAT(log, HasSubstr(part));
    }
    EXPECT_EQ(count_of(log, "***** eval metrics *****"), 1);
    EXPECT_EQ(checkpoints("out").size(), 4);
    EXPECT_THAT(keys("out/all_results.json"),
                IsSupersetOf({"train_loss", "train_samples", "eval_exact_match", "eval_f1"}));
    EXPECT_THAT(succeed("inspect out"), HasSubstr("optimizer.h5"));
    if (losses.empty()) losses = logged("out", "loss");
    EXPECT_EQ(logged("out", "loss"), losses);

    EXPECT_EQ(hub_.take_requests().at(0).authorization, "Bearer " + token);
    EXPECT_THAT(log, Not(HasSubstr("SECRET")));
    for (const auto& entry : fs::recursive_directory_iterator(folder_.path())) {
      if (!entry.is_regular_file()) continue;
      EXPECT_EQ(count_of(read_file(entry), "SECRET"), 0) << entry;
    }
    fs::remove_all(at("out"));
  }
}

TEST_F(Command, AModelByNameIsDownloadedOnceForAllRanks) {
  train("--max_steps 1 --do_eval --output_dir own");
  serve("own");
  const std::string line =
      "train --use_cpu --model_name_or_path org/model --do_eval --output_dir out "
      "--validation_file inputs/qa/validation.json --max_eval_samples 5";
  succeed(line, online(2));
  std::vector<std::string> downloads;
  for (const FakeHub::Request& request : hub_.take_requests()) {
    const bool is_redirected = request.file == "model.safetensors" && !request.to_content_network;
    if (request.method == "GET" && !is_redirected) downloads.push_back(request.file);
  }
  EXPECT_THAT(downloads,
              ::testing::UnorderedElementsAre("config.json", "tokenizer.json",
                                              "tokenizer_config.json", "model.safetensors"));
  EXPECT_EQ(strings("out/eval_predictions.json"), strings("own/eval_predictions.json"));

  Launch offline = online(2);
  offline.environment.emplace_back("HF_HUB_OFFLINE=1");
  succeed(line, offline);
  EXPECT_TRUE(hub_.take_requests().empty());
}

TEST_F(Command, AnOfflineRunNamesTheDownloadThatLetsItRun) {
  train("--max_steps 1 --output_dir own");
  serve("own");
  const fs::path tables = source_path("tests/data/fixtures/datasets");
  for (const auto& entry : fs::recursive_directory_iterator(tables / "questions")) {
    if (entry.is_directory()) continue;
    hub_.files[entry.path().lexically_relative(tables / "questions")] = read_file(entry.path());
  }
  const std::string line =
      "train --use_cpu --threads 1 --model_name_or_path org/model --do_train --do_eval "
      "--max_steps 2 --per_device_train_batch_size 2 ";
  Launch offline = online(2);
  offline.environment.emplace_back("HF_HUB_OFFLINE=1");
  const std::string download =
      "download --model_name_or_path org/model --dataset_name org/data --do_train --do_eval "
      "--cache_dir " +
      at("cache/hub").string();
  const std::string by_name = line + "--dataset_name org/data --output_dir named";
  expect_failure(run(by_name, offline), 2, {"run: lockstep " + download});
  succeed(download, online(0));
  hub_.take_requests();
  succeed(by_name, offline);
  EXPECT_TRUE(hub_.take_requests().empty());

  succeed(line + "--output_dir files --train_file " + (tables / "questions_train.jsonl").string() +
              " --validation_file " + (tables / "questions_validation.jsonl").string(),
          offline);
  EXPECT_EQ(weights("named/model.safetensors"), weights("files/model.safetensors"));
  EXPECT_EQ(text("named/eval_predictions.json"), text("files/eval_predictions.json"));
  expect_failure(run(by_name + " --do_predict", offline), 2,
                 {"no split named test; --test_split_name chooses one of: train, validation"});
}

TEST_F(Job, NewAndUnusedWeightsAreNamed) {
  train("--max_steps 1 --output_dir own");
  std::string model = text("own/model.safetensors");
  for (int tensor = 0; tensor < 2; ++tensor)
    model.replace(model.find("qa_outputs"), 10, "classifier");
  folder_.write("own/model.safetensors", model);
  const std::string log = train("--max_steps 1 --model_name_or_path own", 2);
  EXPECT_THAT(log, ContainsRegex("new, [^\n]*qa_outputs.weight"));
  EXPECT_THAT(log, ContainsRegex("unused: [^\n]*classifier.weight"));
  EXPECT_EQ(count_of(log, "unused:"), 1);
}

TEST_F(Job, AnswersAfterAccentsAndEmojiAndInLaterWindowsAreLearntAndPredicted) {
  std::string story;
  for (int i = 0; i < 6; ++i) story += "It is in the town. ";
  const auto end = static_cast<int>(story.size());
  folder_.write("rows.jsonl",
                qa_row("after", "Who?", "Zoë 😀 met  Ana", "Ana", 11) +
                    qa_row("first", "What?", R"(Zo\u00eb \ud83d\ude00 left)", "Zoë", 0) +
                    qa_row("late", "Where?", story + "Go north", "north", end + 3));
  const std::string log =
      train(no_dropout +
                "--train_file rows.jsonl --do_predict --test_file rows.jsonl --max_seq_length 24 "
                "--doc_stride 4 --per_device_train_batch_size 8 --max_steps 150 "
                "--learning_rate 1e-2 --logging_strategy no",
            2);
  EXPECT_GT(number("out/predict_results.json", "predict_samples"), 4);
  EXPECT_THAT(strings("out/predict_predictions.json"), ElementsAre("Ana", "Zoë", "north"));
  EXPECT_EQ(number("out/predict_results.json", "test_exact_match"), 100);
  EXPECT_THAT(log, HasSubstr("***** predict metrics *****"));
}

TEST_F(Job, QuestionsWithoutAnswersArePredictedAndNotScored) {
  folder_.write("bare.jsonl", R"({"id": "q", "question": "Who?", "context": "What"})");
  train("--no_do_train --do_predict --test_file bare.jsonl", 2);
  EXPECT_THAT(strings("out/predict_predictions.json"), ElementsAre("What"));
  EXPECT_THAT(keys("out/predict_results.json"),
              ElementsAre("predict_samples", "test_runtime", "test_samples_per_second",
                          "test_steps_per_second"));
  EXPECT_FALSE(fs::exists(at("out/model.safetensors")));
}

TEST_F(Job, Version2LearnsToGiveNoAnswerAndTakesEitherNameForExactMatch) {
  folder_.write("rows.jsonl", qa_row("has", "Who?", "It was Ana.", "Ana", 7) +
                                  qa_row("none", "When?", "The river is long.", "", 0));
  train(no_dropout +
            "--version_2_with_negative --train_file rows.jsonl --validation_file rows.jsonl "
            "--max_steps 80 --learning_rate 1e-2 --eval_strategy steps --eval_steps 40 "
            "--load_best_model_at_end --metric_for_best_model exact_match",
        2);
  EXPECT_THAT(strings("out/eval_predictions.json"), ElementsAre("Ana", ""));
  EXPECT_EQ(number("out/trainer_state.json", "best_metric"), 100);
  EXPECT_EQ(number("out/eval_results.json", "eval_NoAns_exact"), 100);
  EXPECT_GT(number("out/eval_null_odds.json", "none"), 0);
}

TEST_F(Job, ADeepSpeedScheduleWinsOverTheFlagAndTheSummarySaysSo) {
  for (const auto& [curve, share] : {std::pair{"log", 0.5}, {"linear", 0.09}}) {
    folder_.write("ds.json", fmt::format(R"({{"scheduler": {{"type": "WarmupLR", "params":
        {{"warmup_num_steps": 100, "warmup_max_lr": "auto", "warmup_type": "{}"}}}}}})",
                                         curve));
    const std::string log =
        train(fmt::format("--deepspeed ds.json --lr_scheduler_type cosine --learning_rate 2e-4 "
                          "--max_steps 105 --save_steps 1000 --output_dir {}",
                          curve));
    EXPECT_THAT(log, ContainsRegex("note: [^\n]*--lr_scheduler_type"));
    const Numbers rates = logged(curve, "learning_rate");
    ASSERT_EQ(rates.size(), 105);
    // The update after ten others is the one that has DeepSpeed's index 9.
    expect_close({rates[0], rates[10], rates[101], rates[104]}, {0, share * 2e-4, 2e-4, 2e-4});
  }
}

TEST_F(Job, TheLoggedRateIsTheOneApplied) {
  const std::string flags = "--optim sgd --max_grad_norm 0 --learning_rate 0.5 --save_steps 1 ";
  train(flags + "--max_steps 3 --warmup_steps 2");
  EXPECT_THAT(logged("out", "learning_rate"), ElementsAre(0, 0.25, 0.5));
  const std::vector<float> before = weights("out/checkpoint-1/model.h5");
  const std::vector<float> after = weights("out/checkpoint-2/model.h5");
  double squares = 0;
  for (size_t i = 0; i < before.size(); ++i) squares += std::pow(after[i] - before[i], 2);
  expect_close({std::sqrt(squares)}, {0.25 * logged("out", "grad_norm")[1]}, 1e-4);
}

class Output : public Job {
 protected:
  // What a long job has shown once a bar has had time to be drawn.
  std::string watch(const std::string& flags, int ranks, bool terminal) const {
    Process job =
        start(training("--max_steps 1000000 --logging_steps 10 --save_strategy no " + flags),
              {.ranks = ranks, .record_each_rank = false, .terminal = terminal});
    const auto lines = [&] { return count_of(job.output(), "grad_norm"); };
    job.wait_until([&] { return lines() > 0; });
    const Stopwatch clock;
    job.wait_until([&] { return clock.seconds() > 0.2; });
    const int so_far = lines();
    job.wait_until([&] { return lines() > so_far + 1; });
    return job.output();
  }
};

TEST_F(Output, ABatchLogGetsPlainLinesAsTheyHappen) {
  for (const int ranks : {0, 2}) {
    const std::string log = watch("", ranks, false);
    EXPECT_EQ(log.find_first_of("\r\x1b"), std::string::npos) << log;
    EXPECT_EQ(count_of(log, "\nstep 10/1000000  epoch"), 1) << log;
  }
}

TEST_F(Output, ATerminalGetsABarWithTheTimeLeft) {
  for (const int ranks : {0, 2}) {
    EXPECT_THAT(watch("", ranks, true), ContainsRegex("\r\x1b\\[Ktrain \\[ +\\] [^\r]* left"));
  }
  EXPECT_THAT(watch("--disable_tqdm", 0, true), Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace lockstep::testing
