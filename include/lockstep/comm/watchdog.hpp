// The threads that keep a rank's watch. They know nothing of MPI, signals or how a job is ended.
#pragma once

#include <atomic>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

#include "lockstep/base/activity.hpp"
#include "lockstep/comm/watch.hpp"

namespace lockstep {

struct WatchdogOptions {
  double timeout = 0;  // In seconds; 0 is none.
  int rank = 0;
  std::string host;
  WatchActions actions;
  // Gets a line whenever the rank has printed none for a while. It may be empty.
  std::function<void(const std::string&)> keep_company;
  double seconds_between_lines = 45;
  double seconds_between_ticks = 0.1;
};

class Watchdog {
 public:
  // Watches the calling thread, at first alone.
  Watchdog(Activity& activity, WatchdogOptions options);

  void set_timeout(double seconds) { timeout_ = seconds; }
  // In between, the ranks watch each other, and only the watchdog uses `post`.
  void connect(int rank, const std::vector<std::string>& hosts, Post& post);
  void disconnect();

  // A signal handler may call these.
  void ask_to_show() noexcept { is_asked_ = true; }
  void look_for_missing() noexcept { looks_for_missing_ = true; }
  // Returns when the other ranks' states have been shown, or after two seconds.
  void report_failure() noexcept;
  bool is_ending() const noexcept { return is_ending_; }
  int rank() const noexcept { return rank_; }
  double timeout() const noexcept { return timeout_; }

 private:
  // Calls `action` with the seconds since its last call, until the watchdog goes.
  void repeat(const std::stop_token& stop, const std::function<void(double)>& action) const;
  void tick(double elapsed);
  void guard_ticks(double elapsed);
  bool has_advanced(const Engagement::State& engagement, double elapsed);
  RankState own_state(double quiet) const;
  double limit() const;
  void end(const Stall& stall);

  Activity& activity_;
  WatchdogOptions options_;
  clockid_t processor_clock_;  // Of the watched thread.
  std::atomic<double> timeout_;
  std::atomic<int> rank_;
  std::atomic<bool> is_asked_ = false;
  std::atomic<bool> has_shown_ = false;
  std::atomic<bool> looks_for_missing_ = false;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> has_ticked_ = false;

  std::mutex mutex_;  // Held during a tick, for all of these.
  std::optional<Watch> watch_;
  double now_ = 0;
  double quiet_ = 0;
  double unprinted_ = 0;
  double main_time_ = 0;
  double process_time_ = 0;

  double unticked_ = 0;  // The second thread's own.
  std::jthread ticker_;
  std::jthread guard_;
};

}  // namespace lockstep
