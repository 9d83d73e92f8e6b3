// Choosing, keeping and loading the best model, and stopping early.
#include "job.hpp"

namespace lockstep::testing {
namespace {

class BestModel : public Job {
 protected:
  double best_step(const fs::path& out = "out") const {
    return number(out / "trainer_state.json", "best_global_step");
  }
  double distance_from(int step, const fs::path& out = "out") const {
    return largest_difference(weights(out),
                              weights(out / fmt::format("checkpoint-{}/model.h5", step)));
  }
};

TEST_F(BestModel, EveryRankLoadsABestThatIsNotTheLastAndExits) {
  // Too small a rate to change an answer, so the scores tie and the first stays the best.
  const std::string log = train(
      "--zero_stage 1 --max_train_samples 9 --per_device_train_batch_size 1 --max_steps 6 "
      "--learning_rate 1e-5 --eval_strategy steps --eval_steps 2 --save_steps 2 "
      "--load_best_model_at_end --metric_for_best_model exact_match",
      4);
  EXPECT_THAT(log, HasSubstr("loaded the best model on 4 ranks"));
  EXPECT_EQ(best_step(), 2);
  // Each rank writes its own shard of the final model, so one that did not load would show.
  EXPECT_EQ(distance_from(2), 0);
  EXPECT_GT(distance_from(6), 0);
}

TEST_F(BestModel, WithNoMetricNamedItHasTheLowestLoss) {
  train(falling_loss + "--max_steps 4 --eval_steps 2 --load_best_model_at_end", 2);
  const Numbers losses = logged("out", "eval_loss");
  EXPECT_LT(losses.at(1), losses.at(0));
  EXPECT_EQ(number("out/trainer_state.json", "best_metric"), losses[1]);
}

TEST_F(BestModel, ItIsSavedBetweenSavesAndTheLastStepIsJudged) {
  const std::string flags =
      falling_loss + first_is_best + "--max_steps 11 --eval_steps 2 --eval_delay 6 --save_steps 4 ";
  train(flags + "--output_dir middle", 2);
  train(flags + "--output_dir last --greater_is_better false", 2);
  EXPECT_THAT(checkpoints("middle"), ElementsAre(4, 6, 8, 11));
  for (const auto& [out, step] : {std::pair<fs::path, int>{"middle", 6}, {"last", 11}}) {
    EXPECT_THAT(steps_with(out, "eval_loss"), ElementsAre(6, 8, 10, 11));
    EXPECT_EQ(best_step(out), step);
    train(falling_loss + "--no_do_train --output_dir again --model_name_or_path " + out.string(),
          2);
    const double best = number(out / "trainer_state.json", "best_metric");
    EXPECT_EQ(number("again/eval_results.json", "eval_loss"), best);
    EXPECT_EQ(number(out / "eval_results.json", "eval_loss"), best);
    EXPECT_EQ(text("again/eval_nbest_predictions.json"), text(out / "eval_nbest_predictions.json"));
  }
}

TEST_F(BestModel, SavingOnlyAtEachBestKeepsNothingElse) {
  EXPECT_THAT(train(falling_loss + first_is_best +
                    "--max_steps 6 --eval_steps 2 --save_strategy best --save_only_model"),
              HasSubstr(", save at each best\n"));
  EXPECT_THAT(checkpoints("out"), ElementsAre(2));
  EXPECT_FALSE(fs::exists(at("out/checkpoint-2/optimizer.h5")));
  EXPECT_EQ(distance_from(2), 0);
}

TEST_F(BestModel, RetentionKeepsItAndTheNewestHoweverTheFolderIsSpelt) {
  const std::string flags =
      falling_loss + first_is_best + "--max_steps 25 --eval_steps 5 --save_steps 5 ";
  fs::create_directory(at("target"));
  fs::create_directory_symlink("target", at("link"));
  for (const std::string out : {"a", "b/", "./c", "link"}) {
    train(flags + "--save_total_limit 2 --output_dir " + out);
    EXPECT_THAT(checkpoints(out), ElementsAre(5, 25)) << out;
  }
  train(flags + "--save_total_limit 3 --output_dir three");
  EXPECT_THAT(checkpoints("three"), ElementsAre(5, 20, 25));

  const std::string log = train(flags + "--save_total_limit 1");
  EXPECT_THAT(checkpoints("out"), ElementsAre(5));
  EXPECT_GT(log.find("removed out/checkpoint-20"), log.find("saved out/checkpoint-25"));
  EXPECT_GT(log.find("removed out/checkpoint-25"), log.find("saved the final model"));

  copy_as_if_killed("three", 20, "moved");
  fs::remove_all(at("three"));
  train(flags + "--save_total_limit 2 --output_dir moved");
  EXPECT_THAT(checkpoints("moved"), ElementsAre(5, 25));
  EXPECT_THAT(text("moved/trainer_state.json"), HasSubstr("/moved/checkpoint-5"));
  EXPECT_EQ(distance_from(5, "moved"), 0);
}

TEST_F(BestModel, IfItsCheckpointIsLostAResumedRunTakesTheNextBest) {
  const std::string flags =
      falling_loss + first_is_best + "--max_steps 8 --eval_steps 2 --save_steps 2 ";
  train(flags, 2);
  for (const char* out : {"deleted", "flipped", "unlisted"}) copy_as_if_killed("out", 6, out);
  fs::remove_all(at("out"));
  fs::remove_all(at("deleted/checkpoint-2"));
  flip_middle_byte("flipped/checkpoint-2/model.h5");
  folder_.write("unlisted/checkpoint-2/lockstep_manifest.json", "{");
  for (const std::string out : {"deleted", "flipped", "unlisted"}) {
    EXPECT_THAT(train(fmt::format("{} --output_dir {}", flags, out), 2),
                HasSubstr("so far, 2, is missing or damaged; step 4 takes its place"));
    EXPECT_EQ(best_step(out), 4);
    EXPECT_EQ(distance_from(4, out), 0);
  }
}

TEST_F(BestModel, AScoreOnOtherDataIsForgotten) {
  const std::string flags =
      falling_loss + first_is_best + "--max_steps 6 --eval_steps 2 --save_steps 2 ";
  train(flags);
  copy_as_if_killed("out", 2, "other");
  const std::string changed = flags + "--max_eval_samples 3 --output_dir other ";
  expect_failure(run(training(changed)), 2, {"best-model metric", "on 3 examples"});
  train(changed + "--resume_from_checkpoint true");
  EXPECT_EQ(best_step("other"), 4);
}

TEST_F(BestModel, EarlyStoppingEndsEveryRankAndItsCountSurvivesAResume) {
  const std::string flags = falling_loss + first_is_best +
                            "--max_steps 50 --eval_steps 2 --save_steps 4 "
                            "--early_stopping_patience 2 ";
  EXPECT_THAT(train(flags, 2), HasSubstr("stopped early at step 6"));
  EXPECT_THAT(checkpoints("out"), ElementsAre(2, 4, 6));
  EXPECT_EQ(distance_from(2), 0);
  EXPECT_THAT(train(flags, 2), HasSubstr("nothing to train"));
  for (const int step : {4, 6}) {
    const fs::path out = std::to_string(step);
    copy_as_if_killed("out", step, out);
    EXPECT_THAT(train(flags + "--output_dir " + out.string(), 2),
                HasSubstr("stopped early at step 6"));
    EXPECT_EQ(distance_from(2, out), 0);
  }
}

}  // namespace
}  // namespace lockstep::testing
