// The errors that Lockstep reports, and the exit code of each.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lockstep {

inline constexpr int exit_run_failure = 1;
inline constexpr int exit_bad_input = 2;

class Error : public std::runtime_error {
 public:
  Error(int exit_code, const std::string& message)
      : std::runtime_error(message), exit_code_(exit_code) {}
  int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

// The user can mend this by changing a flag or a file. Name the file, the place and the cause.
class InputError : public Error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : Error(exit_bad_input, fmt::format(format, std::forward<Args>(args)...)) {}
};

// The input was fine and the run failed: a full disk, a lost connection, a diverged loss.
class RunError : public Error {
 public:
  template <class... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : Error(exit_run_failure, fmt::format(format, std::forward<Args>(args)...)) {}
};

int exit_code_of(const std::exception& error);

// Writes "lockstep: MESSAGE" to standard error.
void print_error(std::string_view message) noexcept;

// The system's words for an errno value.
std::string system_message(int code = errno);

}  // namespace lockstep
