#include "shell_command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <thread>
#include <vector>

#include "lockstep/base/error.hpp"
#include "lockstep/base/files.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

constexpr int64_t most_output_bytes = int64_t{64} << 20;

// A file, since a pipe stays open for as long as any descendant of the command lives.
class Capture {
 public:
  Capture() : file_(std::tmpfile()) {
    if (!file_) throw RunError("cannot make a temporary file: {}", system_message());
  }
  int descriptor() const { return fileno(file_.get()); }
  int64_t size() const {
    struct stat status{};
    return fstat(descriptor(), &status) == 0 ? status.st_size : 0;
  }
  std::string text() const {
    std::string text(std::min(size(), most_output_bytes), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor(), text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  std::unique_ptr<std::FILE, Closer> file_;
};

// With the launcher's variables, a child that starts MPI would take itself for this rank, and wait
// for the others.
std::vector<char*> environment_outside_the_job() {
  constexpr auto launchers = std::to_array<std::string_view>(
      {"OMPI_", "ORTE_", "PRTE_", "PMI_", "PMIX_", "HYDRA_", "MPI_LOCAL", "SLURM_STEP",
       "SLURM_PROCID=", "SLURM_LOCALID=", "SLURM_NTASKS=", "SLURM_NPROCS="});
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto begins = [&](std::string_view start) {
      return std::string_view(*entry).starts_with(start);
    };
    if (begins("OMPI_ALLOW_") || std::ranges::none_of(launchers, begins)) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// The child leads a process group of its own, and has none of this process's files or sockets.
pid_t spawn(std::vector<std::string> words, const Capture& out, const Capture& err) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::error_code no_proc;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd", no_proc)) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&files, descriptor);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(),
                                environment_outside_the_job().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw RunError("cannot start {}: {}", words[0], system_message(error));
  return child;
}

// The child is not reaped, so that its id, which is its group's, cannot go to another process.
std::string failure_of(pid_t child, const Capture& out, const Capture& err, double deadline,
                       const std::function<bool()>& gives_up) {
  for (const Stopwatch clock; clock.seconds() < deadline;) {
    siginfo_t end{};
    if (waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0) {
      return "could not be waited for: " + system_message();
    }
    if (out.size() + err.size() > most_output_bytes) {
      return "printed more than " + format_bytes(most_output_bytes);
    }
    if (end.si_pid != 0) {
      if (end.si_code != CLD_EXITED) return fmt::format("was ended by signal {}", end.si_status);
      return end.si_status == 0 ? "" : fmt::format("exited with {}", end.si_status);
    }
    if (gives_up && gives_up()) return "was given up";
    heartbeat();  // The command has a deadline of its own.
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return fmt::format("was stopped at its timeout of {} s", deadline);
}

}  // namespace

CommandOutcome run_shell_command(const std::string& command, const std::string& argument,
                                 double deadline_seconds, const std::function<bool()>& gives_up) {
  const Capture out;
  const Capture err;
  // A value from a YAML file may end in a line break.
  const std::string line = command.substr(0, command.find_last_not_of(" \t\r\n") + 1) + " \"$1\"";
  const pid_t child = spawn({"/bin/sh", "-c", line, "sh", argument}, out, err);
  std::string failure = failure_of(child, out, err, deadline_seconds, gives_up);
  kill(-child, SIGKILL);
  // One that is stuck in a file system does not die at once, and must not hold the job.
  waitpid(child, nullptr, WNOHANG);
  return {std::move(failure), out.text(), err.text()};
}

}  // namespace lockstep
