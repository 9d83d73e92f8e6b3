#include "process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "lockstep/base/error.hpp"

namespace lockstep::testing {
namespace {

constexpr double deadline_seconds = 120;
constexpr std::chrono::milliseconds poll_interval(5);

using Words = std::vector<std::string>;

// `env` replaces itself with the command, so the process keeps its id.
Words with_environment(const Launch& launch, const fs::path& folder) {
  Words words{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::string_view(*entry).find('='));
    if (name.starts_with("HF_") || name.starts_with("HUGGING") || name.starts_with("WANDB_") ||
        name.starts_with("TENSORBOARD_") || name.starts_with("TRANSFORMERS_") ||
        name == "OMP_NUM_THREADS") {
      words.insert(words.end(), {"-u", name});
    }
  }
  words.insert(words.end(),
               {"HF_HUB_OFFLINE=1", "HF_HOME=" + (folder / "cache").string(), "no_proxy=127.0.0.1",
                "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_hwloc_base_binding_policy=none",
                "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
                "OMPI_MCA_odls_base_sigkill_timeout=0",
                // Open MPI 5's names. Its shared memory must fit in FullDisk's limit on a file.
                "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
                "OMPI_MCA_btl_sm_segment_size=4194304",
                // What a killed job leaves goes away with the folder.
                "OMPI_MCA_orte_tmpdir_base=" + folder.string(),
                "OMPI_MCA_btl_vader_backing_directory=" + folder.string()});
  words.insert(words.end(), launch.environment.begin(), launch.environment.end());
  return words;
}

Words command_line(const Words& arguments, const Launch& launch, const fs::path& folder) {
  Words words = with_environment(launch, folder);
  if (launch.ranks > 0) words.insert(words.end(), {MPIEXEC, "-n", std::to_string(launch.ranks)});
  if (launch.ranks > 0 && launch.record_each_rank) {
    std::string script = R"("$@"; echo $? > "$0/rank-${OMPI_COMM_WORLD_RANK:-$PMI_RANK}")";
    if (launch.folder_for_each_rank) {
      script = R"(cd "node-${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"; )" + script;
    }
    if (launch.file_size_limit > 0) {
      script = fmt::format("ulimit -f {}; {}", launch.file_size_limit / 512, script);
    }
    words.insert(words.end(), {"sh", "-c", script, folder});
  }
  const fs::path usual = LOCKSTEP_BINARY;
  words.push_back(launch.binary.empty() ? usual : usual.parent_path() / launch.binary);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

pid_t spawn_in_own_group(Words words, const fs::path& working_folder, const fs::path& out,
                         const fs::path& err) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY | O_NOCTTY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, working_folder.c_str());
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t id = 0;
  const int failure = posix_spawnp(&id, argv.front(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw RunError("cannot start {}: {}", words.front(), system_message(failure));
  return id;
}

}  // namespace

Process::Process(const Words& arguments, const fs::path& working_folder, Launch launch)
    : launch_(std::move(launch)) {
  fs::path out = private_ / "out";
  File::create(out);
  File::create(private_ / "err");
  if (launch_.terminal) {
    terminal_ = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (terminal_ < 0 || grantpt(terminal_) != 0 || unlockpt(terminal_) != 0) {
      throw RunError("cannot open a pseudo-terminal: {}", system_message());
    }
    out = ptsname(terminal_);
  }
  id_ = spawn_in_own_group(command_line(arguments, launch_, private_.path()), working_folder, out,
                           private_ / "err");
}

Process::~Process() {
  kill();
  if (terminal_ >= 0) close(terminal_);
}

bool Process::has_ended() {
  if (int status = 0; !code_ && waitpid(id_, &status, WNOHANG) == id_) {
    code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return code_.has_value();
}

void Process::kill() {
  // mpirun puts each rank in a group of its own, so it must be given time to end them.
  if (launch_.ranks > 0 && !has_ended()) {
    ::kill(-id_, SIGTERM);
    for (const Stopwatch clock; !has_ended() && clock.seconds() < 10;) {
      std::this_thread::sleep_for(poll_interval);
    }
  }
  if (!has_ended()) ::kill(-id_, SIGKILL);
  while (!has_ended()) std::this_thread::sleep_for(poll_interval);
}

std::string Process::output() {
  if (terminal_ < 0) return read_file(private_ / "out");
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = read(terminal_, piece.data(), piece.size())) > 0;) {
    terminal_output_.append(piece.data(), count);
  }
  return terminal_output_;
}

void Process::pause() {
  if (terminal_ >= 0) output();  // A full terminal would block the process.
  if (clock_.seconds() > deadline_seconds) {
    kill();
    throw RunError("the job hung; it wrote:\n{}{}", output(), read_file(private_ / "err"));
  }
  std::this_thread::sleep_for(poll_interval);
}

void Process::wait_until(const std::function<bool()>& condition) {
  while (!condition()) {
    if (has_ended()) {
      throw RunError("the job ended early; it wrote:\n{}{}", output(), read_file(private_ / "err"));
    }
    pause();
  }
}

Outcome Process::wait() {
  while (!has_ended()) pause();
  Outcome outcome{.out = output(), .err = read_file(private_ / "err")};
  const int recorded = launch_.record_each_rank ? launch_.ranks : 0;
  for (int rank = 0; rank < recorded; ++rank) {
    const fs::path file = private_ / fmt::format("rank-{}", rank);
    outcome.codes.push_back(fs::exists(file) ? std::stoi(read_file(file)) : -1);
  }
  // With the codes taken from it, mpirun fails only if a rank left without MPI_Finalize.
  if (recorded == 0 || code_ != 0) outcome.codes.push_back(code_.value_or(-1));
  return outcome;
}

}  // namespace lockstep::testing
