// What a run is doing, for the message if it fails or stalls.
#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep {

// The watchdog reads it from another thread, so `name` must be a string literal.
struct Phase {
  Phase() = default;
  constexpr Phase(const char* phase_name, int64_t phase_step = 0)
      : name(phase_name), step(phase_step) {}
  Phase(const Phase& other) : name(other.name.load()), step(other.step.load()) {}
  Phase& operator=(const Phase& other) {
    if (this == &other) return *this;
    name = other.name.load();
    step = other.step.load();
    return *this;
  }

  std::atomic<const char*> name = "start-up";
  std::atomic<int64_t> step = 0;
};

// The one that the watchdog reports, and that a Session's RunContext refers to.
Phase& this_ranks_phase();

}  // namespace lockstep
