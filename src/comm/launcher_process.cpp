#include "launcher_process.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "lockstep/base/files.hpp"
#include "lockstep/comm/mpi_runtime.hpp"

namespace lockstep {
namespace {

constexpr std::array rank_variables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};

struct ProcessFacts {
  std::string name;
  char state = 0;
  pid_t parent = 0;
};

// The line begins "PID (NAME) STATE PARENT", and the name may hold any character.
ProcessFacts facts_of_process(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  const size_t open = line.find('(');
  const size_t close = line.rfind(')');
  if (close == std::string::npos) return {};
  ProcessFacts facts{.name = line.substr(open + 1, close - open - 1)};
  std::istringstream(line.substr(close + 1)) >> facts.state >> facts.parent;
  return facts;
}

std::optional<std::string> rank_of_process(pid_t process) {
  std::ifstream environment(fmt::format("/proc/{}/environ", process));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    for (const std::string name : rank_variables) {
      if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<pid_t> find_open_mpi_launcher() {
  constexpr std::array names{"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted"};
  for (pid_t process = getppid(); process > 0;) {
    const ProcessFacts facts = facts_of_process(process);
    if (std::ranges::any_of(names,
                            [&](const char* name) { return facts.name.starts_with(name); })) {
      return process;
    }
    process = facts.parent;
  }
  return std::nullopt;
}

int rank_before_mpi() {
  for (const char* name : rank_variables) {
    if (const char* value = std::getenv(name))
      return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return 0;
}

WaitingUnderDeadline await_ranks_unwatched(const char* what) {
  return {what, rank_before_mpi() == 0 ? 2.5 : 5};
}

std::string find_stopped_neighbour() {
  if (!rank_of_process(getpid())) return "";
  std::error_code no_proc;
  for (fs::directory_iterator entry("/proc", no_proc), end; entry != end;
       entry.increment(no_proc)) {
    const auto process =
        static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    const ProcessFacts facts = facts_of_process(process);
    if (facts.parent != getppid() || (facts.state != 'T' && facts.state != 't')) continue;
    if (const auto rank = rank_of_process(process); rank && process != getpid()) {
      return fmt::format("rank {} on {} is stopped (process {})", *rank, host_name(), process);
    }
  }
  return "";
}

void limit_launchers_wait() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return;
  const std::optional<pid_t> launcher = find_open_mpi_launcher();
  const long descriptors = std::min(sysconf(_SC_OPEN_MAX), 1L << 16);
  // A container's first process cannot be killed from inside it.
  if (!launcher || *launcher == 1 || fork() != 0) return;
  // The launcher kills a rank's process group, and waits for its pipes and sockets to close.
  setsid();
  for (int descriptor = 0; descriptor < descriptors; ++descriptor) close(descriptor);
  // Looks often, so that the id cannot have gone to another process.
  constexpr timespec pause{.tv_nsec = 20'000'000};
  for (int pauses = 0; pauses < 250; ++pauses) {
    if (kill(*launcher, 0) != 0) _exit(0);
    nanosleep(&pause, nullptr);
  }
  kill(*launcher, SIGKILL);
  _exit(0);
}

}  // namespace lockstep
