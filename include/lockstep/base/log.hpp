// Lines for the user. Every rank has a Log, and only one of them speaks.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace lockstep {

class Log {
 public:
  // Silent when `out` is null. A line is flushed at once, so that a batch log is never behind.
  explicit Log(std::FILE* out = nullptr);
  Log(std::FILE* out, bool terminal) : out_(out), terminal_(terminal) {}

  template <class... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    line(fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    line("warning: " + fmt::format(format, std::forward<Args>(args)...));
  }
  void line(std::string_view text);

  // On a terminal, a last line that is redrawn in place; empty text removes it. Elsewhere nothing.
  void status(std::string text);
  bool is_terminal() const { return terminal_; }

 private:
  void write(std::string_view text);

  std::FILE* out_;
  bool terminal_;
  std::string status_;
};

}  // namespace lockstep
