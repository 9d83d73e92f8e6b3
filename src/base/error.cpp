#include "lockstep/base/error.hpp"

#include <cstdio>
#include <system_error>

namespace lockstep {

int exit_code_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->exit_code() : exit_run_failure;
}

void print_error(std::string_view message) noexcept {
  std::fflush(stdout);
  std::fprintf(stderr, "lockstep: %.*s\n", static_cast<int>(message.size()), message.data());
}

std::string system_message(int code) { return std::generic_category().message(code); }

}  // namespace lockstep
