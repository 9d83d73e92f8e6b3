// What a run keeps on disk, and what it says beforehand that it will need.
#include <regex>

#include "tuning_job.hpp"

namespace lockstep::testing {
namespace {

class Disk : public TuningJob {
 protected:
  std::vector<int64_t> resumable(const fs::path& folder) const {
    std::vector<int64_t> steps = checkpoints(folder);
    std::erase_if(steps, [&](int64_t step) {
      return !fs::exists(at(folder / fmt::format("checkpoint-{}/optimizer.h5", step)));
    });
    return steps;
  }

  // The forecast comes before step 1, covers the peak, and is not far above it.
  static void expect_forecast(const std::string& log, int64_t peak) {
    std::smatch found;
    ASSERT_TRUE(std::regex_search(log, found, std::regex(R"(disk: up to ([\d.]+) (Ki|Mi)B)")))
        << log;
    EXPECT_LT(found.position(), log.find("grad_norm"));
    const double unit = found[2] == "Ki" ? 1 << 10 : 1 << 20;
    const double stated = std::stod(found[1]);
    constexpr double rounding = 0.05;
    EXPECT_GE((stated + rounding) * unit, peak) << found[0];
    EXPECT_LE((stated - rounding) * unit, 1.5 * peak) << found[0];
  }
};

TEST_F(Disk, KeepOptimizerLastLeavesEveryModelAndTheNewestThatResume) {
  const std::string flags =
      "--keep_optimizer_last 2 --save_steps 1 --lr_scheduler_type constant --zero_stage 3 ";
  tune(flags + "--max_steps 4", 2);
  EXPECT_THAT(checkpoints("out"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(resumable("out"), ElementsAre(3, 4));
  expect_intact("out");
  EXPECT_GT(eval_loss_of("out/checkpoint-1"), eval_loss_of("out/checkpoint-4"));
  expect_failure(run(tuning(flags + "--resume_from_checkpoint out/checkpoint-1")), 2,
                 {"no optimizer.h5"});

  EXPECT_THAT(tune(flags + "--max_steps 5", 2), HasSubstr("resuming from out/checkpoint-4"));
  EXPECT_THAT(resumable("out"), ElementsAre(4, 5));
  tune(flags + "--max_steps 5 --keep_optimizer_last 0 --output_dir unpruned", 2);
  EXPECT_THAT(resumable("unpruned"), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_TRUE(text("out/model.safetensors") == text("unpruned/model.safetensors"));
}

TEST_F(Disk, TheForecastCoversARunThatKeepsEverything) {
  for (const std::string flags :
       {"", "--save_only_model --save_dtype bfloat16", "--save_strategy no --max_steps 100",
        "--lora_r 2 --lora_target_modules all-linear", "--freeze embed_tokens", "--optim sgd"}) {
    SCOPED_TRACE(flags);
    const std::string log = tune("--max_steps 5 --save_steps 2 --do_eval " + flags);
    expect_forecast(log, bytes_in("out"));
    EXPECT_THAT(log, Not(HasSubstr("warning")));
    fs::remove_all(at("out"));
  }
}

// A new checkpoint is whole before anything is removed, so the peak is more than what is left.
TEST_F(Disk, TheForecastCoversThePeakOfARunThatRemovesOldState) {
  const std::string flags = "--max_steps 4 --save_steps 1 ";
  tune(flags);
  const auto whole = [&](int step) { return bytes_in(fmt::format("out/checkpoint-{}", step)); };
  const auto optimizer = static_cast<int64_t>(fs::file_size(at("out/checkpoint-1/optimizer.h5")));
  expect_forecast(tune(flags + "--save_total_limit 1 --output_dir limited"), whole(3) + whole(4));
  expect_forecast(tune(flags + "--keep_optimizer_last 1 --output_dir pruned"),
                  whole(1) + whole(2) + whole(3) + whole(4) - (2 * optimizer));
  expect_forecast(
      tune(flags + first_is_best + "--save_total_limit 1 --eval_strategy steps --output_dir best"),
      whole(1) + whole(3) + whole(4));
}

TEST_F(Disk, ARunThatCannotFitIsWarnedOfOnceAndGoesOn) {
  // Checkpoints are over 100 KB each. The loss stays as it is, which stops the run at step 2.
  const auto steps = fs::space(at(".")).available / 100'000;
  const std::string log =
      tune(fmt::format("--max_steps {} --save_steps 1 --learning_rate 0 --eval_strategy steps "
                       "--load_best_model_at_end --early_stopping_patience 1",
                       steps),
           2);
  EXPECT_EQ(count_of(log, "warning: out has only"), 1) << log;
  EXPECT_LT(log.find("warning: out has only"), log.find("grad_norm"));
  EXPECT_THAT(log, HasSubstr("with --save_total_limit 1"));
  EXPECT_THAT(checkpoints("out"), ElementsAre(1, 2));
}

TEST_F(Disk, TheForecastOfAnEndlessRunComesAtOnce) {
  const std::string log = tune(
      "--max_steps 1e12 --save_steps 1 --learning_rate 0 --eval_strategy steps --eval_steps 1 "
      "--load_best_model_at_end --early_stopping_patience 1");
  EXPECT_THAT(log, HasSubstr("warning: out has only"));
  EXPECT_THAT(checkpoints("out"), ElementsAre(1, 2));
}

}  // namespace
}  // namespace lockstep::testing
