// What a run decides without a model: its batches, its intervals, its best step and its GPUs.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lockstep/train/gpu_choice.hpp"
#include "lockstep/train/run_state.hpp"
#include "lockstep/train/timetable.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Ids = std::vector<int64_t>;

Ids examples_in(Timetable& timetable, int64_t epoch) {
  Ids ids;
  for (int64_t step = 1; step <= timetable.steps_per_epoch(); ++step) {
    const auto batch = timetable.examples_of((epoch * timetable.steps_per_epoch()) + step);
    ids.insert(ids.end(), batch.begin(), batch.end());
  }
  return ids;
}

Ids due_steps(const Timetable& timetable, const Interval& interval) {
  Ids steps;
  for (int64_t step = 1; step <= timetable.total_steps(); ++step) {
    if (timetable.is_due(interval, step)) steps.push_back(step);
  }
  return steps;
}

TEST(Timetable, CountsStepsAsTrainerDoes) {
  EXPECT_EQ(Timetable({.num_train_epochs = 10}, 38'930, 60, {}).total_steps(), 6'490);
  EXPECT_EQ(Timetable({.num_train_epochs = 3}, 9, 4, {}).total_steps(), 9);
  EXPECT_EQ(Timetable({.num_train_epochs = 1.5}, 9, 4, {}).total_steps(), 5);
  EXPECT_EQ(Timetable({.num_train_epochs = 3, .drop_last = true}, 9, 4, {}).total_steps(), 6);
  EXPECT_EQ(Timetable({.max_steps = 100}, 9, 4, {}).total_steps(), 100);
  EXPECT_GT(Timetable({.num_train_epochs = 1e30}, 9, 4, {}).total_steps(), 1'000'000);
  EXPECT_THAT(input_error_of([] { Timetable({.drop_last = true}, 3, 4, {}); }),
              HasSubstr("3 examples and a global batch of 4"));
}

TEST(Timetable, AnEpochOfAnySizeHasEachExampleOnce) {
  for (int64_t examples = 1; examples <= 20; ++examples) {
    Ids all(examples);
    std::iota(all.begin(), all.end(), 0);
    for (int64_t batch = 1; batch <= examples + 1; ++batch) {
      Timetable shuffled({}, examples, batch, RandomKey(1));
      Timetable sequential({.shuffle = false}, examples, batch, RandomKey(1));
      EXPECT_TRUE(std::ranges::is_permutation(examples_in(shuffled, 2), all));
      EXPECT_EQ(examples_in(sequential, 2), all);
    }
  }
}

TEST(Timetable, EachEpochHasItsOwnOrderWhereverTheRunStarts) {
  Timetable unbroken({}, 30, 4, RandomKey(1));
  Timetable resumed({}, 30, 4, RandomKey(1));
  const Ids first = examples_in(unbroken, 0);
  EXPECT_NE(examples_in(unbroken, 1), first);
  EXPECT_EQ(examples_in(resumed, 1), examples_in(unbroken, 1));
}

TEST(Timetable, IntervalsAreStepsSharesOrEpochs) {
  const Timetable timetable({.max_steps = 10}, 8, 2, {});
  EXPECT_THAT(due_steps(timetable, {Strategy::steps, 4}), ElementsAre(4, 8));
  EXPECT_THAT(due_steps(timetable, {Strategy::steps, 0.25}), ElementsAre(3, 6, 9));
  EXPECT_THAT(due_steps(timetable, {Strategy::epoch}), ElementsAre(4, 8, 10));
  EXPECT_THAT(due_steps(timetable, {Strategy::no, 1}), ElementsAre());
}

TEST(RunState, ATieKeepsTheEarlierAndNotANumberNeverWins) {
  for (const double sign : {1, -1}) {
    RunState state;
    Ids best_steps;
    for (const double value : {std::nan(""), 1.0, 1.0, 3.0, 2.0, std::nan(""), HUGE_VAL}) {
      ++state.step;
      if (state.judge(sign * value, {.greater_is_better = sign > 0})) {
        best_steps.push_back(state.step);
      }
    }
    EXPECT_THAT(best_steps, ElementsAre(2, 4));
    EXPECT_EQ(state.evaluations_without_gain, 3);
  }
}

TEST(RunState, AGainWithinTheThresholdIsABestButUsesUpPatience) {
  const BestModelOptions options{
      .greater_is_better = true, .early_stopping_patience = 2, .early_stopping_threshold = 0.5};
  RunState state;
  for (const double value : {1.0, 1.5, 2.5, 2.75}) {
    EXPECT_TRUE(state.judge(value, options));
    EXPECT_FALSE(state.is_out_of_patience(options));
  }
  EXPECT_TRUE(state.judge(3, options));
  EXPECT_TRUE(state.is_out_of_patience(options));
  EXPECT_FALSE(state.is_out_of_patience({}));
}

TEST(RunState, ComesBackFromItsFilesWithEveryBitUnlessTheyAreNewer) {
  const RunState state{.run_id = "b",
                       .settings = {{"seed", "1"}},
                       .global_batch = 4,
                       .batch_per_rank = 2,
                       .step = 7,
                       .total_loss = 1.0 / 3,
                       .unlogged_loss = 0.1 + 0.2,
                       .logged_step = 6,
                       .total_flos = 1e20,
                       .best = BestModel{2.0 / 3, 4, "a", "/out/checkpoint-4"},
                       .evaluations_without_gain = 1,
                       .history = {{6, 1.5, {{"eval_loss", std::nan("")}, {"loss", 1e-7}}}}};
  const Timetable timetable({}, 16, 4, {});
  const ScratchFolder folder;
  std::string engine = engine_state_text(state, {});
  folder.write("lockstep_state.json", engine);
  folder.write("trainer_state.json", trainer_state_text(state, {}, timetable));
  const RunState read = read_run_state(folder.path());
  EXPECT_EQ(read.unlogged_loss, state.unlogged_loss);
  EXPECT_EQ(engine_state_text(read, {}), engine);
  EXPECT_EQ(trainer_state_text(read, {}, timetable), trainer_state_text(state, {}, timetable));

  const std::string version = "\"format_version\": ";
  folder.write("lockstep_state.json", engine.insert(engine.find(version) + version.size(), "9"));
  EXPECT_THAT(input_error_of([&] { read_run_state(folder.path()); }), HasSubstr("newer"));
  folder.write("lockstep_state.json", "{}");
  EXPECT_THAT(input_error_of([&] { read_run_state(folder.path()); }), HasSubstr("incomplete"));
}

TEST(DeviceChoice, EachRankOfANodeNeedsADeviceOfItsOwn) {
  const auto verdict = [](const std::vector<std::string>& identities) {
    return input_error_of([&] { check_one_gpu_each(identities); });
  };
  EXPECT_EQ(verdict({"a", "b"}), "(no error)");
  EXPECT_THAT(verdict({"a", "b", "a"}), HasSubstr("--ntasks-per-node=2"));
  EXPECT_THAT(verdict({"a", ""}), HasSubstr("sees no GPU"));
}

}  // namespace
}  // namespace lockstep::testing
