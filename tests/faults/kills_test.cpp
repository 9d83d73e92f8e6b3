// The released program, killed again and again at random moments. LOCKSTEP_KILLS says how often.
#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "fault_job.hpp"

namespace lockstep::testing {
namespace {

constexpr int timeout = 20;
constexpr int kills_a_run = 20;

class RandomKills : public FaultJob {
 protected:
  // One run is killed and resumed `kills` times, and then held to one that was left alone.
  void torment(int index, int kills) {
    std::mt19937 random((1000 * setting_or("LOCKSTEP_FAULT_SEED", 1)) + index);
    const Layout& layout = training_layouts[index % training_layouts.size()];
    const std::string folder = fmt::format("{}-{}", layout.name, index);
    SCOPED_TRACE(folder);
    const auto line = [&](const std::string& output, int64_t steps) {
      return small_run(output, timeout,
                       fmt::format("--max_steps {} --save_steps 2 --save_total_limit 2 "
                                   "--background_save {} {}",
                                   steps, index % 2 == 0, layout.flags));
    };
    const Launch launch{.ranks = layout.ranks, .record_each_rank = false};

    int64_t newest = 0;
    double start_up = 0;
    for (int round = 0; round < kills; ++round) {
      Process job = start(line(folder, 1'000'000), launch);
      await_random_moment(job, random, start_up);
      std::vector<pid_t> victims;
      // Now and then, the launcher too may be the victim.
      const std::string program = random() % 4 == 0 ? "" : "lockstep";
      job.wait_until([&] { return !(victims = processes_of(folder, program)).empty(); });
      const Stopwatch clock;
      kill(victims[random() % victims.size()], SIGKILL);
      const Outcome outcome = job.wait();
      expect_no_process(folder, timeout + 10);
      EXPECT_LT(clock.seconds(), timeout + 10);
      EXPECT_THAT(outcome.codes, Not(ElementsAre(0)));
      EXPECT_THAT(outcome.out, Not(HasSubstr("warning"))) << "a resume found something wrong";
      tally(folder);
      const std::vector<int64_t> steps = checkpoints(folder);
      EXPECT_GE(steps.empty() ? 0 : steps.back(), newest) << "the newest checkpoint was lost";
      if (!steps.empty()) newest = steps.back();
    }

    succeed(line(folder, newest + 2), launch);
    succeed(line(folder + "-alone", newest + 2), launch);
    EXPECT_TRUE(text(folder + "/model.safetensors") == text(folder + "-alone/model.safetensors"));
    fmt::print("{}: {} kills in {} steps\n", folder, kills, newest);
    std::fflush(stdout);
  }

  // Mostly within the first few steps and saves, else within the time that start-up last took.
  static void await_random_moment(Process& job, std::mt19937& random, double& start_up) {
    const auto sleep_up_to = [&](double seconds) {
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::uniform_real_distribution(0.0, seconds)(random)));
    };
    if (start_up > 0 && random() % 5 == 0) return sleep_up_to(start_up);
    const Stopwatch clock;
    job.wait_until([&] { return count_of(job.output(), "grad_norm") >= 1; });
    start_up = clock.seconds();
    job.wait_until([&] { return count_of(job.output(), "grad_norm") >= 3; });
    sleep_up_to(2 * (clock.seconds() - start_up));
  }

  void tally(const std::string& folder) {
    ++kills_;
    verified_ += expect_checkpoints_verify(folder);
    std::error_code absent;
    for (const fs::path& entry : fs::directory_iterator(at(folder), absent)) {
      if (!entry.filename().string().starts_with(".checkpoint-")) continue;
      ++kills_in_saves_;
      break;
    }
  }

  std::atomic<int> kills_ = 0;
  std::atomic<int> kills_in_saves_ = 0;
  std::atomic<int> verified_ = 0;
};

TEST_F(RandomKills, NoJobHangsAndEveryVisibleCheckpointVerifies) {
  const int kills = setting_or("LOCKSTEP_KILLS", 8);
  side_by_side((kills + kills_a_run - 1) / kills_a_run, [&](int index) {
    torment(index, std::min(kills_a_run, kills - (index * kills_a_run)));
  });
  EXPECT_EQ(kills_, kills);
  fmt::print("{} kills, of which {} left a save or a deletion half done; {} checkpoints checked\n",
             kills_.load(), kills_in_saves_.load(), verified_.load());
}

}  // namespace
}  // namespace lockstep::testing
