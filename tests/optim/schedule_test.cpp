// The rates of every kind are compared with transformers' and DeepSpeed's in tests/config.
#include "lockstep/optim/schedule.hpp"

#include <gmock/gmock.h>

#include "lockstep/base/random.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

using ::testing::HasSubstr;
using testing::input_error_of;

TEST(Schedule, RisesFromZeroAndFallsToZeroByDefault) {
  const Schedule schedule({.learning_rate = 2, .warmup_steps = 10}, 110);
  EXPECT_EQ(schedule.rate(0), 0);
  EXPECT_EQ(schedule.rate(5), 1);
  EXPECT_EQ(schedule.rate(10), 2);
  EXPECT_EQ(schedule.rate(60), 1);
  EXPECT_EQ(schedule.rate(110), 0);
  EXPECT_EQ(schedule.describe(), "linear, peak 2, 10 warm-up steps");
}

TEST(Schedule, RoundsAWarmUpShareUpInDoubles) {
  EXPECT_EQ(Schedule({.warmup_ratio = 0.07}, 100).warmup_steps(), 8);
  EXPECT_EQ(Schedule({.warmup_steps = 0.07}, 100).warmup_steps(), 8);
  EXPECT_EQ(Schedule({.warmup_ratio = 1}, 100).warmup_steps(), 100);
}

TEST(Schedule, PrefersWarmUpStepsToTheRatio) {
  EXPECT_EQ(Schedule({.warmup_steps = 1, .warmup_ratio = 0.5}, 100).warmup_steps(), 1);
}

TEST(Schedule, ConstantHasNoWarmUp) {
  const Schedule schedule({.kind = ScheduleKind::constant, .warmup_steps = 10}, 100);
  EXPECT_EQ(schedule.rate(0), 5e-5);
  EXPECT_EQ(schedule.describe(), "constant, peak 5e-05, no warm-up");
}

TEST(Schedule, DeepSpeedWarmsUpOnALogCurveFromItsMinimumAndThenStays) {
  ScheduleOptions options{
      .kind = ScheduleKind::deepspeed_warmup, .learning_rate = 1, .warmup_steps = 100};
  // After ten updates DeepSpeed's index is 9.
  EXPECT_DOUBLE_EQ(Schedule(options, 500).rate(10), 0.5);
  EXPECT_THAT(Schedule(options, 500).describe(), HasSubstr("log curve"));
  options.warmup_curve = Curve::linear;
  EXPECT_DOUBLE_EQ(Schedule(options, 500).rate(10), 0.09);
  options.min_lr = 0.25;
  const Schedule schedule(options, 500);
  EXPECT_EQ(schedule.rate(0), 0.25);
  EXPECT_EQ(schedule.rate(1), 0.25);
  EXPECT_EQ(schedule.rate(101), 1);
  EXPECT_EQ(schedule.rate(499), 1);
}

TEST(Schedule, RefusesStatedStepCountsThatTheRunDoesNotHave) {
  EXPECT_THAT(input_error_of([] { Schedule({.stated_total_steps = 90}, 100); }),
              HasSubstr("total_num_steps is 90, but this run has 100 steps"));
  EXPECT_THAT(
      input_error_of([] { Schedule({.warmup_ratio = 0.2, .stated_warmup_steps = 5}, 100); }),
      HasSubstr("warmup_num_steps is 5, but the flags ask for 20"));
  const ScheduleOptions agreeing{
      .warmup_ratio = 0.2, .stated_total_steps = 100, .stated_warmup_steps = 20};
  EXPECT_EQ(Schedule(agreeing, 100).warmup_steps(), 20);
}

TEST(Schedule, RefusesAFloorAboveThePeak) {
  EXPECT_THAT(input_error_of(
                  [] { Schedule({.kind = ScheduleKind::polynomial, .learning_rate = 1e-8}, 9); }),
              HasSubstr("lowest rate, 1e-07, is above the learning rate"));
}

TEST(Schedule, StaysBetweenZeroAndThePeakForAnyLengths) {
  constexpr uint32_t kinds = static_cast<uint32_t>(ScheduleKind::deepspeed_warmup_cosine) + 1;
  for (uint64_t trial = 0; trial < 2000; ++trial) {
    const RandomKey key = RandomKey(7).child(trial);
    const int64_t total = key.bits(0) % 12;
    const Schedule schedule({.kind = static_cast<ScheduleKind>(key.bits(1) % kinds),
                             .learning_rate = 1,
                             .warmup_steps = static_cast<double>(key.bits(2) % 14),
                             .decay_steps = key.bits(3) % 14},
                            total);
    for (int64_t step = 0; step <= total + 1; ++step) {
      const double rate = schedule.rate(step);
      ASSERT_TRUE(rate >= 0 && rate <= 1) << schedule.describe() << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace lockstep
