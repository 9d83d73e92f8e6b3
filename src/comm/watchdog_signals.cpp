#include "watchdog_signals.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "lockstep/comm/mpi_runtime.hpp"

namespace lockstep {
namespace {

struct FatalSignal {
  int number;
  const char* name;
};

constexpr std::array fatal_signals{FatalSignal{SIGSEGV, "SIGSEGV"}, FatalSignal{SIGBUS, "SIGBUS"},
                                   FatalSignal{SIGILL, "SIGILL"}, FatalSignal{SIGFPE, "SIGFPE"},
                                   FatalSignal{SIGABRT, "SIGABRT"}};

// A handler has no way to be given an argument.
struct HandlerState {
  std::atomic<Watchdog*> watchdog = nullptr;
  ShortText host;
  std::array<struct sigaction, fatal_signals.size()> earlier{};
  std::array<char, 1 << 17> stack{};  // The main thread's own may be what has overflowed.
};

HandlerState& handler_state() {
  static HandlerState state;
  return state;
}

void on_request(int number) {
  Watchdog* const watchdog = handler_state().watchdog;
  if (watchdog == nullptr) return;
  if (number == SIGUSR2) {
    watchdog->ask_to_show();
  } else {
    watchdog->look_for_missing();
  }
}

// Takes no memory and no lock.
void announce_crash(Watchdog& watchdog, const char* signal_name) {
  const Phase& phase = this_ranks_phase();
  std::array<char, 256> line{};
  const char* const end =
      fmt::format_to_n(line.data(), line.size(),
                       "lockstep: rank {} on {} crashed with {} in {} at step {}\n",
                       watchdog.rank(), handler_state().host.view(), signal_name, phase.name.load(),
                       phase.step.load())
          .out;
  if (write(STDERR_FILENO, line.data(), end - line.data()) > 0) watchdog.report_failure();
}

void on_fatal_signal(int number, siginfo_t* info, void* /*context*/) {
  HandlerState& state = handler_state();
  for (size_t i = 0; i < fatal_signals.size(); ++i) {
    if (fatal_signals[i].number != number) continue;
    sigaction(number, &state.earlier[i], nullptr);
    if (Watchdog* const watchdog = state.watchdog) announce_crash(*watchdog, fatal_signals[i].name);
  }
  // A faulting instruction runs again, and gives the next handler its address.
  if (info->si_code <= 0) raise(number);
}

}  // namespace

void route_signals_to(Watchdog* watchdog) {
  handler_state().watchdog = watchdog;
  struct sigaction action{};
  action.sa_handler = on_request;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGUSR2, SIGCONT}) sigaction(number, &action, nullptr);
}

void report_fatal_signals() {
  HandlerState& state = handler_state();
  state.host = {host_name()};
  // A sanitizer has set one already.
  if (stack_t stack{}; sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
    stack = {.ss_sp = state.stack.data(), .ss_size = state.stack.size()};
    sigaltstack(&stack, nullptr);
  }
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (size_t i = 0; i < fatal_signals.size(); ++i) {
    sigaction(fatal_signals[i].number, &action, &state.earlier[i]);
  }
}

}  // namespace lockstep
