// The places that a run's metrics are written to, and the thread that keeps each away from the job.
#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "lockstep/report/run_record.hpp"

namespace lockstep {

// Any call may throw, or never return. Each is given all that the run has logged.
class Sink {
 public:
  Sink() = default;
  virtual ~Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  // Replaces what an earlier start of the run wrote, which may go past the step that it resumes at.
  virtual void rewrite(Observations all) = 0;
  virtual void append_last(Observations all) = 0;
  virtual void take_artifacts(Observations /*all*/) {}
  virtual void finish(Observations all, const RunEnding& ending) = 0;

  // A call that takes long shows in this way that it is not stuck.
  void advance() { ++advances_; }
  int64_t advances() const { return advances_; }

  // The job must end soon, so long work is left to the run that resumes it.
  void hurry() { is_hurried_ = true; }
  bool is_hurried() const { return is_hurried_; }

 private:
  std::atomic<int64_t> advances_ = 0;
  std::atomic<bool> is_hurried_ = false;
};

// Runs a sink on a thread of its own. One that fails is left alone until the end of the run, and is
// then given one chance to write everything again.
class BackgroundSink {
 public:
  // `name` is for warnings.
  BackgroundSink(std::string name, std::unique_ptr<Sink> sink, std::vector<Observation> earlier);
  ~BackgroundSink();
  BackgroundSink(const BackgroundSink&) = delete;
  BackgroundSink& operator=(const BackgroundSink&) = delete;

  // These never wait for the sink.
  void add(const Observation& observation);
  void announce_artifact();
  void hurry();
  void finish(const RunEnding& ending);
  void print_warnings(Log& log);

  // After finish(). Gives up once the sink has not advanced for `patience` seconds since then,
  // and says whether its files are complete.
  bool wait(Log& log, double patience);

 private:
  class Worker;
  std::shared_ptr<Worker> worker_;  // A thread that is stuck outlives this object.
  std::thread thread_;
};

// metrics.jsonl
std::unique_ptr<Sink> make_metrics_sink(fs::path file);
// report.html
std::unique_ptr<Sink> make_page_sink(fs::path file, RunDescription run);
std::unique_ptr<Sink> make_tensorboard_sink(fs::path folder, RunDescription run);

}  // namespace lockstep
