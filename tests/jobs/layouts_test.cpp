// What a run computes does not depend on its ranks, threads, accumulation or ZeRO stage.
#include <cmath>

#include "job.hpp"

namespace lockstep::testing {
namespace {

using Layouts = Job;

TEST_F(Layouts, WithDropoutOnTheSameGlobalBatchGivesTheSameLosses) {
  // 29 rows end each epoch with a batch of 5, which no rank count above 1 divides.
  const std::string flags =
      steady_adam + "--max_train_samples 29 --num_train_epochs 2 --weight_decay 0.1 ";
  train(flags + "--per_device_train_batch_size 12");
  ASSERT_EQ(logged("out", "loss").size(), 6);

  struct Layout {
    int ranks, batch, accumulation, stage, threads;
  };
  for (const auto [ranks, batch, accumulation, stage, threads] : {Layout{1, 4, 3, 1, 2},
                                                                  {2, 6, 1, 0, 1},
                                                                  {2, 2, 3, 1, 1},
                                                                  {3, 4, 1, 1, 1},
                                                                  {4, 1, 3, 0, 1},
                                                                  {4, 3, 1, 1, 1}}) {
    const std::string layout = fmt::format(
        "--per_device_train_batch_size {} --gradient_accumulation_steps {} --zero_stage {} "
        "--threads {} --output_dir other",
        batch, accumulation, stage, threads);
    SCOPED_TRACE(fmt::format("{} ranks, {}", ranks, layout));
    train(flags + layout, ranks);
    expect_close(logged("other", "loss"), logged("out", "loss"));
    expect_close(logged("other", "grad_norm"), logged("out", "grad_norm"));
    EXPECT_LT(largest_difference(weights("other"), weights("out")), 1e-5);
    fs::remove_all(at("other"));
  }

  train(flags + no_dropout + "--per_device_train_batch_size 12 --output_dir plain");
  EXPECT_GT(std::abs(logged("plain", "loss")[0] - logged("out", "loss")[0]), 1e-3);
}

TEST_F(Layouts, ThirtyTwoRanksGiveOneRanksCurve) {
  const std::string flags = steady_adam + "--max_steps 3 --max_train_samples 45 ";
  train(flags + "--per_device_train_batch_size 32");
  train(flags + "--per_device_train_batch_size 1 --zero_stage 3 --output_dir many", 32);
  expect_close(logged("many", "loss"), logged("out", "loss"));
  EXPECT_LT(largest_difference(weights("many"), weights("out")), 1e-5);
}

TEST_F(Layouts, EqualSettingsGiveEqualBitsAndAnotherSeedDoesNot) {
  train("--max_steps 4", 2);
  train("--max_steps 4 --output_dir again", 2);
  EXPECT_EQ(logged("again", "loss"), logged("out", "loss"));
  EXPECT_TRUE(text("again/model.safetensors") == text("out/model.safetensors"));
  for (const std::string seed : {"seed", "data_seed"}) {
    train(fmt::format("--max_steps 4 --{0} 1 --output_dir {0}", seed), 2);
    EXPECT_NE(logged(seed, "loss"), logged("out", "loss"));
  }
}

TEST_F(Layouts, RanksWithFewerExamplesOrNoneKeepInStep) {
  struct Sizes {
    int train, validation, steps;
  };
  for (const int stage : {0, 1}) {
    for (const auto [rows, validation, steps] :
         {Sizes{1, 7, 2}, {2, 1, 2}, {7, 2, 4}, {13, 7, 6}}) {
      const fs::path out = fmt::format("out-{}-{}", stage, rows);
      train(fmt::format("--max_train_samples {} --max_eval_samples {} --zero_stage {} --output_dir "
                        "{} --num_train_epochs 2 --eval_strategy epoch "
                        "--per_device_eval_batch_size 2",
                        rows, validation, stage, out.string()),
            3);
      EXPECT_EQ(number(out / "trainer_state.json", "global_step"), steps);
      EXPECT_THAT(steps_with(out, "eval_f1"), ElementsAre(steps / 2, steps));
      EXPECT_EQ(keys(out / "eval_predictions.json").size(), validation);
    }
  }
}

TEST_F(Layouts, UnequalMicroBatchesGiveTheMeanOverExamplesAndNotOfMeans) {
  const std::string flags = no_dropout +
                            "--max_train_samples 3 --validation_file inputs/qa/train.json "
                            "--max_eval_samples 3 --per_device_eval_batch_size 1 --eval_on_start "
                            "--max_steps 1 ";
  train(flags + "--per_device_train_batch_size 3");
  train(flags + "--gradient_accumulation_steps 2 --output_dir accumulated");
  train(flags + "--output_dir spread", 2);
  for (const char* out : {"out", "accumulated", "spread"}) {
    expect_close(logged(out, "loss"), logged("out", "eval_loss"), 1e-6);
    expect_close(logged(out, "grad_norm"), logged("out", "grad_norm"));
  }
}

TEST_F(Layouts, AShortLastAccumulationWindowIsApplied) {
  const std::string flags = no_dropout +
                            "--max_train_samples 9 --gradient_accumulation_steps 2 --save_steps 4 "
                            "--num_train_epochs 3 --learning_rate 0 --do_eval "
                            "--validation_file inputs/qa/train.json --max_eval_samples 9 ";
  train(flags);
  copy_as_if_killed("out", 4, "resumed");
  train(flags + "--output_dir resumed");
  for (const fs::path out : {"out", "resumed"}) {
    EXPECT_EQ(number(out / "trainer_state.json", "epoch"), 3);
    EXPECT_THAT(checkpoints(out), ElementsAre(4, 8, 9));
    // The weights never move, so an epoch that sees each row once has the evaluation's loss.
    const Numbers losses = logged(out, "loss");
    ASSERT_EQ(losses.size(), 9);
    for (size_t i = 0; i < 9; i += 3) {
      EXPECT_NEAR((4 * losses[i] + 4 * losses[i + 1] + losses[i + 2]) / 9,
                  number(out / "eval_results.json", "eval_loss"), 1e-5);
    }
  }
}

TEST_F(Layouts, EachQuestionIsScoredOnceAndPredictedInOrder) {
  // A context of one token is the only answer that a model can give; the first three want it.
  const std::vector<std::string> ids{"g", "c", "f", "a", "e", "b", "d"};
  const std::vector<std::string> contexts{"What", "Who", "Where", "When", "Why", "Which", "What"};
  std::string rows;
  for (int i = 0; i < 7; ++i) {
    const int start = i < 3 ? 0 : 1;
    rows += qa_row(ids[i], "Which" + std::string(i + 1, '?'), contexts[i],
                   contexts[i].substr(start), start);
  }
  folder_.write("rows.jsonl", rows);
  Numbers losses;
  for (const int ranks : {1, 2, 3, 4}) {
    train(
        "--no_do_train --do_eval --validation_file rows.jsonl --max_eval_samples None "
        "--per_device_eval_batch_size 2",
        ranks);
    EXPECT_DOUBLE_EQ(number("out/eval_results.json", "eval_exact_match"), 100.0 * 3 / 7);
    EXPECT_EQ(keys("out/eval_predictions.json"), ids);
    EXPECT_EQ(strings("out/eval_predictions.json"), contexts);
    losses.push_back(number("out/eval_results.json", "eval_loss"));
    fs::remove_all(at("out"));
  }
  expect_close(losses, Numbers(4, losses.front()), 1e-6);
}

TEST_F(Layouts, AGpuFollowsTheCurveOfTheCpuAndResumesAndLoadsTheBest) {
  const std::string flags = steady_adam + first_is_best +
                            "--max_steps 12 --eval_strategy steps --eval_steps 3 --save_steps 3 "
                            "--max_train_samples 8 --per_device_train_batch_size 8 "
                            "--validation_file inputs/qa/train.json --zero_stage 1 ";
  const std::string on_gpu = flags + "--use_cpu false --device cuda ";
  const Outcome outcome = run(training(on_gpu + "--output_dir gpu"));
  if (count_of(outcome.err, "sees no GPU") > 0) GTEST_SKIP() << "there is no GPU";
  ASSERT_THAT(outcome.codes, ElementsAre(0)) << outcome.err;

  train(flags + "--output_dir cpu");
  for (const char* metric : {"loss", "grad_norm", "eval_loss"}) {
    expect_close(logged("gpu", metric), logged("cpu", metric), 1e-4);
  }
  EXPECT_LT(largest_difference(weights("gpu/checkpoint-12/model.h5"),
                               weights("cpu/checkpoint-12/model.h5")),
            1e-4);
  EXPECT_EQ(largest_difference(weights("gpu"), weights("gpu/checkpoint-3/model.h5")), 0);

  copy_as_if_killed("gpu", 6, "resumed");
  EXPECT_THAT(train(on_gpu + "--output_dir resumed"), HasSubstr("resuming from"));
  EXPECT_EQ(logged("resumed", "loss"), logged("gpu", "loss"));
  EXPECT_TRUE(text("resumed/checkpoint-12/optimizer.h5") == text("gpu/checkpoint-12/optimizer.h5"));
  EXPECT_TRUE(text("resumed/model.safetensors") == text("gpu/model.safetensors"));
  expect_intact("resumed");
}

}  // namespace
}  // namespace lockstep::testing
