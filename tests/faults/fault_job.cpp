#include "fault_job.hpp"

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep::testing {

std::string FaultJob::small_run(const std::string& folder, int timeout,
                                const std::string& flags) const {
  const std::string rows = source_path("tests/faults/questions.jsonl");
  return training(fmt::format(
      "--train_file {0} --validation_file {0} --learning_rate 2e-3 --lr_scheduler_type constant "
      "--output_dir {1} --stall_timeout {2} {3}",
      rows, at(folder).string(), timeout, flags));
}

std::string FaultJob::as_sweep(const std::string& line) {
  return "sweep sweep.yaml" + line.substr(line.find(' '));
}

Launch FaultJob::launch_of(int ranks) {
  return {.ranks = ranks, .record_each_rank = false, .binary = "lockstep_injectable"};
}

Launch FaultJob::launch_with(const Fault& fault, int ranks) {
  Launch launch = launch_of(ranks);
  launch.environment = {
      fmt::format("LOCKSTEP_FAULT={},{},{},{}", fault.rank, fault.point, fault.visit, fault.kind)};
  return launch;
}

Outcome FaultJob::run_with(const std::string& line, const Launch& launch, const std::string& folder,
                           int timeout) const {
  Outcome outcome = run(line, launch);
  const double end = seconds_since_boot();
  constexpr std::string_view mark = "injected at ";
  const size_t place = outcome.out.find(mark);
  if (place == std::string::npos) {
    throw RunError("the job never came to the fault:\n{}{}", outcome.out, outcome.err);
  }
  const double seconds = end - std::stod(outcome.out.substr(place + mark.size()));
  EXPECT_LT(seconds, timeout + 10) << outcome.err;
  fmt::print("{}: exit code {} after {:.1f} s\n", folder, outcome.codes.front(), seconds);
  std::fflush(stdout);
  expect_no_process(folder, 2);
  expect_checkpoints_verify(folder);
  return outcome;
}

std::vector<pid_t> FaultJob::processes_of(const std::string& folder,
                                          const std::string& program) const {
  const std::string word = at(folder).string() + '\0';
  std::vector<pid_t> found;
  for (const fs::path& entry : fs::directory_iterator("/proc")) {
    std::string words;
    std::getline(std::ifstream(entry / "cmdline"), words, '\n');
    const std::string first = words.substr(0, words.find('\0'));
    if (words.find(word) != std::string::npos && first.ends_with(program)) {
      found.push_back(std::stoi(entry.filename()));
    }
  }
  return found;
}

void FaultJob::expect_no_process(const std::string& folder, double seconds) const {
  std::vector<pid_t> left = processes_of(folder);
  for (const Stopwatch clock; !left.empty() && clock.seconds() < seconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    left = processes_of(folder);
  }
  EXPECT_THAT(left, ElementsAre());
  for (const pid_t process : left) kill(process, SIGKILL);
}

int FaultJob::expect_checkpoints_verify(const std::string& folder) const {
  if (!fs::exists(at(folder))) return 0;
  const std::scoped_lock lock(hdf5_mutex_);
  int count = 0;
  for (const fs::path& entry : fs::recursive_directory_iterator(at(folder))) {
    if (!entry.filename().string().starts_with("checkpoint-")) continue;
    EXPECT_EQ(input_error_of([&] { verify_checkpoint(entry); }), "(no error)");
    ++count;
  }
  return count;
}

void FaultJob::side_by_side(int count, const std::function<void(int)>& job) {
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  std::atomic<int> next = 0;
  std::vector<std::jthread> threads(setting_or("LOCKSTEP_FAULT_JOBS", 2 * std::max(cores, 1)));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int index = next++; index < count; index = next++) {
        try {
          job(index);
        } catch (const std::exception& error) {
          ADD_FAILURE() << error.what();
        }
      }
    });
  }
}

int setting_or(const char* variable, int fallback) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? std::stoi(value) : fallback;
}

double seconds_since_boot() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace lockstep::testing
