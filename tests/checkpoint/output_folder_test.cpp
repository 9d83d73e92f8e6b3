// Retention and the lock, neither of which needs ranks.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "lockstep/base/random.hpp"
#include "lockstep/checkpoint/output_lock.hpp"
#include "lockstep/checkpoint/retention.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// An output folder, in memory, to which retention is applied after every save.
struct Folder {
  Retention retention;
  std::vector<CheckpointEntry> entries;

  void save(int64_t step, bool has_optimizer = true) {
    entries.push_back({.step = step, .run_id = retention.run_id, .has_optimizer = has_optimizer});
    retention.step = step;
    prune();
  }
  void prune() {
    for (const CheckpointEntry& gone : checkpoints_to_remove(entries, retention)) {
      std::erase_if(entries, [&](const CheckpointEntry& entry) { return entry.step == gone.step; });
    }
  }
  std::vector<int64_t> steps() const {
    std::vector<int64_t> result(entries.size());
    std::ranges::transform(entries, result.begin(), &CheckpointEntry::step);
    return result;
  }
};

Folder five_saves(Retention retention) {
  Folder folder{.retention = std::move(retention)};
  for (const int64_t step : {5, 10, 15, 20, 25}) folder.save(step);
  return folder;
}

TEST(Retention, KeepsTheBestAndTheNewestWithinTheLimit) {
  EXPECT_THAT(five_saves({.limit = 2, .best_step = 5}).steps(), ElementsAre(5, 25));
  EXPECT_THAT(five_saves({.limit = 3, .best_step = 5}).steps(), ElementsAre(5, 20, 25));
  EXPECT_THAT(five_saves({.limit = 2, .best_step = 25}).steps(), ElementsAre(20, 25));
  EXPECT_THAT(five_saves({.limit = 0}).steps(), ElementsAre(5, 10, 15, 20, 25));
}

TEST(Retention, ALimitOfOneKeepsTheNewestTooUntilTheRunEnds) {
  Folder folder = five_saves({.limit = 1, .best_step = 5});
  EXPECT_THAT(folder.steps(), ElementsAre(5, 25));
  folder.retention.finished = true;
  folder.prune();
  EXPECT_THAT(folder.steps(), ElementsAre(5));
}

TEST(Retention, AFinishedRunWhoseBestIsGoneKeepsItsNewest) {
  EXPECT_THAT(five_saves({.limit = 1, .best_step = 7, .finished = true}).steps(), ElementsAre(25));
}

TEST(Retention, HigherStepsFromBeforeDoNotPushOutTheOneJustSaved) {
  for (const std::optional<std::string>& earlier :
       {std::optional<std::string>("theirs"), {"ours"}, std::optional<std::string>()}) {
    Folder folder{.retention = {.run_id = "ours", .limit = 2, .best_step = 154},
                  .entries = {{.step = 900, .run_id = earlier}, {.step = 1000, .run_id = earlier}}};
    for (const int64_t step : {77, 154, 231}) folder.save(step);
    EXPECT_THAT(folder.steps(), ElementsAre(900, 1000, 154, 231));
  }
}

TEST(Retention, NeverRemovesWhatIsProtectedAndKeepsLittleElse) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const RandomKey key(seed);
    Folder folder{
        .retention = {.run_id = "ours", .limit = 1 + (key.bits(0) % 5), .steps_in_use = {2}},
        .entries = {{.step = 0, .run_id = "theirs"}}};
    int64_t resumable = 0;
    for (int64_t step = 1; step <= 12; ++step) {
      if (key.child(step).bits(0) % 4 == 0) folder.retention.best_step = step;
      if (key.child(step).bits(1) % 2 == 0) resumable = step;
      folder.save(step, resumable == step);
      for (const int64_t kept : {int64_t{0}, step, resumable, std::min<int64_t>(step, 2),
                                 folder.retention.best_step.value_or(step)}) {
        ASSERT_THAT(folder.steps(), Contains(kept)) << "seed " << seed;
      }
      const int64_t own = std::ssize(folder.entries) - 1;
      ASSERT_GE(own, std::min(step, folder.retention.limit)) << "seed " << seed;
      ASSERT_LE(own, std::max<int64_t>(3, folder.retention.limit) + 1) << "seed " << seed;
    }
  }
}

TEST(OutputLock, ASecondWriterIsRefusedUntilTheFirstLeaves) {
  const ScratchFolder folder;
  const auto take = [&] { const OutputLock second(folder / "./out/"); };
  {
    const OutputLock first(folder / "out");
    EXPECT_EQ(first.warning(), std::nullopt);
    // A refusal must leave the lock as it was.
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT(input_error_of(take),
                  HasSubstr(fmt::format("(process {} on {})", getpid(), host_name())));
    }
  }
  EXPECT_TRUE(fs::is_empty(folder / "out"));
  EXPECT_EQ(input_error_of(take), "(no error)");
}

TEST(OutputLock, AKilledJobDoesNotBlock) {
  const ScratchFolder folder;
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const OutputLock lock(folder.path());
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  EXPECT_FALSE(fs::is_empty(folder.path()));
  EXPECT_EQ(input_error_of([&] { const OutputLock lock(folder.path()); }), "(no error)");
}

}  // namespace
}  // namespace lockstep::testing
