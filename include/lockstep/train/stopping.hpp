// Requests to stop a run, and the points at which its ranks agree to follow one.
#pragma once

#include <optional>
#include <string>

#include "lockstep/base/progress.hpp"
#include "lockstep/train/session.hpp"

namespace lockstep {

inline constexpr int exit_stopped = 75;

// In the output folder. A run renames the first to the second as it stops, and removes the second
// when it next starts: a job script that finds it knows that a person asked, and does not requeue.
inline constexpr std::string_view stop_file_name = "STOP";
inline constexpr std::string_view stopped_file_name = "STOPPED";

// The run has ended early and can be resumed.
class Stopped : public AgreedError {
 public:
  explicit Stopped(const std::string& message) : AgreedError(exit_stopped, message) {}
};

// From now until the process ends, SIGUSR1 and SIGTERM ask it to stop, however often they come.
// Call it before the Session is made.
void catch_stop_signals();
// Asks, as a signal would. The run of this process stops, and so does any later one.
void request_stop();
bool stop_is_requested();

class StopCheck {
 public:
  // Collective. The run's ranks need not be the whole world.
  StopCheck(const RunContext& context, const TrainOptions& options);

  // Collective. Why the run should stop, in the same words on every rank, if it should.
  std::optional<std::string> reason();

  // Time stops only a run that has got somewhere, or it could be requeued for ever.
  void note_progress();
  // How long before the end of its time a run must begin to stop.
  void expect_save_of(double seconds) { save_seconds_ = seconds; }

 private:
  std::string local_reason();
  std::string reason_of_time(double needed) const;

  const Communicator& ranks_;
  StopOptions options_;
  fs::path stop_file_;
  Stopwatch clock_;
  std::optional<double> allocation_ends_;  // On clock_; the root alone knows it.
  double last_check_ = 0;
  double last_look_ = -1;  // For the stop file.
  double longest_gap_ = 0;
  double save_seconds_ = 0;
  bool has_progressed_ = false;
};

// Collective. Throws a Stopped that gives only the reason, if the context has a check that has one.
void stop_if_asked(const RunContext& context);

// With the whole message: "stopped `where`, because `reason`", and how to go on.
Stopped stopped(std::string_view where, std::string_view reason, const TrainOptions& options);

}  // namespace lockstep
