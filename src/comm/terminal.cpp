#include "lockstep/comm/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace lockstep {

bool launcher_output_is_terminal() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return true;
  // The parent is mpirun on its own node. Elsewhere it is a daemon, or a wrapper script that shares
  // our pseudo-terminal, and we cannot tell: plain lines are then the safe choice.
  std::error_code ignored;
  const auto output_of = [&](pid_t process) {
    return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", process), ignored).string();
  };
  const std::string parents = output_of(getppid());
  return parents != output_of(getpid()) &&
         (parents.starts_with("/dev/pts/") || parents.starts_with("/dev/tty"));
}

}  // namespace lockstep
