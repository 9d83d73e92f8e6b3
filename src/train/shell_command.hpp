// Runs a user's command from inside an MPI job, and never waits for it past a deadline.
#pragma once

#include <functional>
#include <string>

namespace lockstep {

struct CommandOutcome {
  std::string failure;  // "exited with 3"; empty if it succeeded.
  std::string out;
  std::string err;
};

// Gives `command` to /bin/sh with `argument` as its last word. Whatever it leaves running is
// killed, and so is the command as soon as `gives_up` says so.
CommandOutcome run_shell_command(const std::string& command, const std::string& argument,
                                 double deadline_seconds,
                                 const std::function<bool()>& gives_up = {});

}  // namespace lockstep
