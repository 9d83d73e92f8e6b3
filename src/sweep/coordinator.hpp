// Hands out trials, judges them as they run, and keeps the sweep's folder. It lives on rank 0.
#pragma once

#include <chrono>
#include <set>

#include "ledger.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/checkpoint/output_lock.hpp"
#include "sweep_plan.hpp"

namespace lockstep {

class Coordinator {
 public:
  // Locks the folder, and resumes the sweep that it holds.
  Coordinator(const SweepPlan& plan, const Rehearsal& rehearsal, Log& log);

  // For the group whose first rank this is. None if it should end.
  std::optional<Trial> next(int first_rank);
  // Takes a trial's reports from index `first` on. Gives the reason to end it early, if any.
  std::string judge(const std::string& name, size_t first, std::span<const double> reports);
  void record(const Trial& ended);
  // Makes the running trials save and end. The first reason is the one that is given.
  void stop(std::string reason);
  // Whether a rank or the stop file has asked the sweep to stop.
  bool should_stop();

  // Starts no more trials, and makes conclude() throw this.
  void give_up(const Error& error);
  // Once every group has ended: prints the ranking, and throws unless all went well.
  void conclude();

 private:
  void resume(const Rehearsal& rehearsal, bool overwrites);
  Trial* next_trial();
  std::optional<SweepPoint> fresh_point() const;
  std::string free_name() const;
  bool has_reached_target() const;
  Trial& trial_named(const std::string& name);
  void look_for_stop_file();
  bool is_out_of_time();
  void pass_on_stop_of(Trial& trial);
  void count_failures(const Trial& trial);
  void save();
  void write_page();

  const SweepPlan& plan_;
  Log& log_;
  OutputLock lock_;
  Ledger ledger_;
  std::set<std::string> retried_;  // The trials that had failed before this start.
  int failures_in_a_row_ = 0;
  std::optional<Error> fatal_;
  std::string stop_reason_;
  std::optional<std::chrono::system_clock::time_point> allocation_end_;
  bool has_ended_a_trial_ = false;  // In this start.
  Stopwatch since_last_line_;
  Stopwatch since_last_look_;  // For the stop file.
  double next_page_due_ = 0;   // On the plan's clock.
};

}  // namespace lockstep
