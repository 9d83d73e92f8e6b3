// A job with a frozen, crashed or straying rank ends and names it, and a slow one is left to
// finish. A slow or full disk costs no checkpoint.
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <set>
#include <thread>

#include "fault_job.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ContainsRegex;

class Watched : public FaultJob {
 protected:
  static constexpr int timeout = 4;

  struct Case {
    Fault fault;
    int ranks = 0;
    int code = 0;
    std::vector<std::string> patterns;  // For standard error.
  };

  bool holds_open(const std::string& folder, const fs::path& file) const {
    std::error_code gone;
    for (const pid_t process : processes_of(folder, "lockstep")) {
      for (const auto& link : fs::directory_iterator(fmt::format("/proc/{}/fd", process), gone)) {
        if (fs::read_symlink(link, gone) == fs::canonical(file)) return true;
      }
    }
    return false;
  }

  void expect_ends(const std::vector<Case>& cases) const {
    side_by_side(static_cast<int>(cases.size()), [&](int index) {
      const auto& [fault, ranks, code, patterns] = cases[index];
      const std::string folder = fmt::format("{}-{}-{}", fault.kind, fault.point, index);
      SCOPED_TRACE(folder);
      const Outcome outcome = run_with(small_run(folder, timeout, "--max_steps 4 --zero_stage 1"),
                                       launch_with(fault, ranks), folder, timeout);
      EXPECT_THAT(outcome.codes, ElementsAre(code)) << outcome.err;
      for (const std::string& pattern : patterns) EXPECT_THAT(outcome.err, ContainsRegex(pattern));
    });
  }
};

TEST_F(Watched, AFrozenRankIsNamedWithItsHostPhaseAndStepAndWhereTheOthersWait) {
  const std::string waits = "waiting for a reduce-scatter in training at step 3";
  expect_ends({
      {{1, "step", 3, "freeze"},
       3,
       1,
       {"lockstep: rank 1 on [^ ]+ has not answered", "rank 0 on [^ ]+ " + waits}},
      {{0, "step", 3, "freeze"},
       2,
       1,
       {"lockstep: rank 0 on [^ ]+ has not answered", "rank 1 on [^ ]+ " + waits}},
      {{1, "step", 3, "spin"},
       2,
       1,
       {"lockstep: rank 1 on [^ ]+ has made no progress for [0-9]+ s in training at step 3",
        "rank 0 on [^ ]+ " + waits}},
      {{0, "step", 3, "hang"}, 0, 1, {"rank 0 on [^ ]+ has made no progress .* at step 3"}},
  });
}

TEST_F(Watched, ARankThatIsStoppedAsMpiStartsOrEndsIsNamed) {
  expect_ends(
      {{{1, "mpi-init", 1, "freeze"}, 2, 1, {"rank 1 on [^ ]+ is stopped.*MPI_Init"}},
       {{0, "mpi-finalize", 1, "freeze"}, 2, 1, {"rank 0 on [^ ]+ is stopped.*MPI_Finalize"}},
       {{0, "mpi-finalize", 1, "freeze"}, 0, 128 + SIGKILL, {}}});
}

TEST_F(Watched, ARankThatCrashesOrStraysIsNamed) {
  expect_ends({
      {{1, "step", 3, "crash"},
       2,
       128 + SIGSEGV,
       {"rank 1 on [^ ]+ crashed with SIGSEGV in training at step 3"}},
      {{1, "teardown", 1, "other-exchange"},
       3,
       1,
       {"lockstep: rank 1 on [^ ]+ waited .* in teardown .* different collectives",
        "rank 2 on [^ ]+ waiting for the other ranks to finish"}},
      {{1, "rotation", 1, "other-collective"},
       3,
       1,
       {"rank 1 on [^ ]+ failed in removing old checkpoints at step 4: .* different collectives: "
        "this one entered a gather, and 2 ranks entered a broadcast"}},
  });
}

TEST_F(Watched, ARankThatIsKilledIsNamedByThoseThatAreLeft) {
  Launch launch = launch_with({1, "step", 3, "kill"}, 2);
  launch.environment.emplace_back("OMPI_MCA_odls_base_sigkill_timeout=3");
  const Outcome outcome = run_with(small_run("out", 60, "--max_steps 4"), launch, "out", 60);
  EXPECT_THAT(outcome.codes, ElementsAre(128 + SIGKILL));
  // Open MPI 5 kills the others at once, and names the rank itself.
  if (outcome.err.find("prterun noticed that process rank 1 ") != std::string::npos) return;
  EXPECT_THAT(outcome.err, ContainsRegex("lockstep: rank 1 on [^ ]+ has not answered.* last heard "
                                         "in .*rank 0 on [^ ]+ waiting for .* at step 3"));
}

TEST_F(Watched, AFrozenTrialEndsASweepWhoseOtherTrialsGoOn) {
  // Rank 0 answers the other group from a second thread, and writes a file for each trial.
  folder_.write("sweep.yaml",
                "method: random\nparameters:\n  weight_decay: {min: 0.1, max: 0.5}\n");
  const std::string line = as_sweep(small_run("out", timeout, "--max_steps 1 --count 100000"));
  const Outcome outcome = run_with(line, launch_with({0, "step", 1, "hang"}, 2), "out", timeout);
  EXPECT_THAT(outcome.codes, ElementsAre(1));
  EXPECT_THAT(outcome.err,
              ContainsRegex("rank 0 on [^ ]+ has made no progress .* at step 1 of trial-[0-9]+"));
}

TEST_F(Watched, GenerateHasTheWatchdogToo) {
  const std::string line =
      fmt::format("generate {} --prompt a --stall_timeout {}", at("absent").string(), timeout);
  const Outcome outcome =
      run_with(line, launch_with({1, "start-up", 1, "hang"}, 2), "absent", timeout);
  EXPECT_THAT(outcome.codes, ElementsAre(1));
  EXPECT_THAT(outcome.err, ContainsRegex("rank 1 on [^ ]+ has made no progress .* in start-up"));
}

TEST_F(Watched, ADataFileThatTricklesInForLongerThanTheTimeoutIsWaitedFor) {
  ASSERT_EQ(mkfifo(at("slow.jsonl").c_str(), 0600), 0);
  Process job = start(small_run("out", timeout, "--max_steps 1 --train_file slow.jsonl"));
  {
    std::fstream slow(at("slow.jsonl"));  // For reading too, so that opening it cannot block.
    job.wait_until([&] { return holds_open("out", at("slow.jsonl")); });
    for (int row = 0; row < 8 * timeout; ++row) {
      slow << qa_row(std::to_string(row), "Who?", "Ana", "Ana", 0) << std::flush;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }
  const Outcome outcome = job.wait();
  EXPECT_THAT(outcome.codes, ElementsAre(0)) << outcome.err;
}

TEST_F(Watched, SigUsr2ShowsEveryRankOnceAndAJobThatWasSuspendedGoesOn) {
  Process job = start(small_run("out", timeout, "--max_steps 1000000"),
                      launch_with({0, "step", 1, "delay"}, 3));
  const auto await_steps = [&] {
    const int steps = count_of(job.output(), "grad_norm");
    job.wait_until([&] { return count_of(job.output(), "grad_norm") >= steps + 8; });
  };
  await_steps();
  const std::vector<pid_t> ranks = processes_of("out", "lockstep_injectable");
  ASSERT_EQ(ranks.size(), 3);
  kill(ranks[1], SIGUSR2);
  await_steps();
  for (const pid_t rank : ranks) kill(rank, SIGSTOP);
  std::this_thread::sleep_for(std::chrono::seconds(timeout + 2));
  for (const pid_t rank : ranks) kill(rank, SIGCONT);
  await_steps();
  kill(ranks[0], SIGUSR1);
  const Outcome outcome = job.wait();
  EXPECT_THAT(outcome.codes, ElementsAre(75)) << outcome.err;
  EXPECT_EQ(count_of(outcome.err, "the state of the ranks:"), 1) << outcome.err;
  EXPECT_THAT(outcome.err, ContainsRegex("rank 0 on .* in training at step [0-9]+.*rank 2 on "));
}

TEST_F(Watched, TheReleasedProgramHasNoFaultsToInject) {
  Launch launch = launch_with({0, "step", 1, "kill"}, 0);
  EXPECT_THAT(run(small_run("out", 60, "--max_steps 1"), launch).codes, ElementsAre(128 + SIGKILL));
  launch.binary = "";
  EXPECT_THAT(succeed(small_run("out", 60, "--max_steps 1"), launch), Not(HasSubstr("injected")));
  EXPECT_EQ(read_file(LOCKSTEP_BINARY).find("LOCKSTEP_FAULT"), std::string::npos);
}

class Storage : public FaultJob {};

TEST_F(Storage, ARankThatWritesLateLeavesEveryVisibleCheckpointWhole) {
  const std::string flags = "--max_steps 50 --save_steps 1 --save_total_limit 1 --zero_stage 1";
  Process job = start(small_run("out", 60, flags), launch_with({2, "save", 1, "delay"}, 4));
  std::set<int64_t> verified;
  job.wait_until([&] {
    for (const CheckpointEntry& entry : list_checkpoints(at("out"))) {
      if (verified.contains(entry.step)) continue;
      const std::string error = input_error_of([&] { verify_checkpoint(entry.folder); });
      // It may have been rotated away in the meantime.
      if (!fs::exists(entry.folder)) continue;
      EXPECT_EQ(error, "(no error)");
      verified.insert(entry.step);
    }
    return verified.contains(50);
  });
  EXPECT_THAT(job.wait().codes, ElementsAre(0));
  EXPECT_THAT(checkpoints("out"), ElementsAre(50));
  expect_intact("out");
}

TEST_F(Storage, AFullDiskOrQuotaOnOneRankEndsAllRanksAndKeepsTheCheckpointBefore) {
  const std::vector<std::string> kinds{"enospc-write", "enospc-fsync", "enospc-close",
                                       "edquot-write", "edquot-fsync", "edquot-close"};
  side_by_side(static_cast<int>(kinds.size()), [&](int index) {
    const std::string& kind = kinds[index];
    SCOPED_TRACE(kind);
    Launch launch = launch_with({1, "save", 3, kind}, 2);  // A checkpoint is two files.
    launch.record_each_rank = true;
    const std::string flags = fmt::format(
        "--max_steps 4 --save_steps 1 --save_total_limit 1 --zero_stage 1 --background_save {}",
        index % 2 == 0);
    expect_failure(run_with(small_run(kind, 60, flags), launch, kind, 60), 1,
                   {"rank 1", kind + "/checkpoint-2/model.h5",
                    system_message(kind.starts_with("enospc") ? ENOSPC : EDQUOT)});
    EXPECT_THAT(checkpoints(kind), ElementsAre(1));
  });
}

TEST_F(Storage, ARunNeedsNoHomeAndOnlyWarnsIfItsMetricsCannotBeWritten) {
  folder_.write("file", "");  // Not even root can write below a file.
  fs::create_directories(at("out/metrics.jsonl"));
  const std::string log = succeed(small_run("out", 60, "--max_steps 2"),
                                  {.environment = {"HOME=" + at("file/home").string()}});
  EXPECT_THAT(log, ContainsRegex("warning: [^\n]*metrics.jsonl"));
  EXPECT_THAT(checkpoints("out"), ElementsAre(2));
}

}  // namespace
}  // namespace lockstep::testing
