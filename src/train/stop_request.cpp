#include "stop_request.hpp"

#include <atomic>
#include <csignal>

#include "lockstep/train/stopping.hpp"

namespace lockstep {
namespace {

// A signal is sent to the process, and its handler can reach nothing but a global.
std::atomic<int>& request() {
  static constinit std::atomic<int> signal_number = 0;
  return signal_number;
}

constexpr int not_by_signal = -1;

void note_request(int number) {
  int none = 0;
  request().compare_exchange_strong(none, number);
}

}  // namespace

double seconds_since_start() {
  static const Stopwatch clock;
  return clock.seconds();
}

void catch_stop_signals() {
  seconds_since_start();
  struct sigaction action{};
  action.sa_handler = note_request;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGUSR1, SIGTERM}) sigaction(number, &action, nullptr);
}

void request_stop() { note_request(not_by_signal); }

bool stop_is_requested() { return request() != 0; }

std::string_view stop_request_name() {
  if (request() == not_by_signal) return "a request to stop";
  return request() == SIGTERM ? "SIGTERM" : "SIGUSR1";
}

}  // namespace lockstep
