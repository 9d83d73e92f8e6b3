// The record behind heartbeat.hpp, which a rank's work writes and its watchdog reads.
#pragma once

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/phase.hpp"

namespace lockstep {

// The smallest set that holds both.
RankSet covering(RankSet left, RankSet right);

// Has no lock, since a thread that froze while holding it would freeze the watchdog too. A reader
// may so see half of a change, but every change is also a beat.
class Activity {
 public:
  void beat() noexcept {
    if (!has_beaten_.load(std::memory_order_relaxed)) has_beaten_ = true;
  }
  // Whether there was one since it was last taken.
  bool has_beaten() const noexcept { return has_beaten_; }
  bool take_beat() noexcept { return has_beaten_.exchange(false); }

  void note_line() noexcept { has_printed_ = true; }
  bool take_line() noexcept { return has_printed_.exchange(false); }

  void engage(const Engagement::State& state) noexcept;
  Engagement::State engagement() const noexcept;

  void assign(std::string_view name) noexcept;
  std::string assignment() const;

  Phase phase;
  std::atomic<std::thread::id> main_thread;
  // Those whose collectives this rank's GPU may be held up by. For the main thread only.
  RankSet gpu_peers = no_ranks;

 private:
  std::atomic<bool> has_beaten_ = false;
  std::atomic<bool> has_printed_ = false;
  std::atomic<Engagement::Kind> kind_ = Engagement::Kind::working;
  std::atomic<const char*> what_ = "";
  std::array<std::atomic<int>, 3> peers_{0, 1, -1};
  std::atomic<double> seconds_ = 0;
  std::array<std::atomic<char>, 24> assignment_{};
};

// One for the process, because being frozen is a fact about a process: signal handlers and the
// innermost loops of every part must reach it.
Activity& this_ranks_activity() noexcept;

// For a thread that works for other ranks: its files and lines would hide a frozen main thread.
void ignore_this_threads_heartbeats() noexcept;

}  // namespace lockstep
