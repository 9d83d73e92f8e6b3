// Progress of a long phase: a bar with time left on a terminal, a line now and then in a batch log.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "lockstep/base/log.hpp"

namespace lockstep {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

class Progress {
 public:
  // `done` is what an earlier run did; it does not count towards the rate.
  Progress(Log& log, std::string label, int64_t total, int64_t done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void update(int64_t done);
  // "12:05 left", from the rate so far.
  std::string time_left(int64_t done) const;

 private:
  Log& log_;
  std::string label_;
  int64_t total_;
  int64_t first_;
  Stopwatch clock_;
  double last_shown_ = 0;
};

}  // namespace lockstep
