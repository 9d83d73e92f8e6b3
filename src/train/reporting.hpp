// Takes what a run logs and saves to metrics.jsonl, report.html, TensorBoard and W&B.
#pragma once

#include <deque>

#include "lockstep/base/progress.hpp"
#include "lockstep/report/wandb.hpp"
#include "lockstep/train/starting_point.hpp"

namespace lockstep {

// Does nothing before begin(), and nothing on ranks other than the root. Only finish() and fail()
// are collective, and only they wait. A report that cannot be written is warned of.
class Reporting {
 public:
  Reporting(const RunContext& context, const TrainOptions& options, const Inputs& inputs)
      : context_(context), options_(options), inputs_(inputs) {}

  // Once the weights are loaded, since an earlier run's reports are replaced.
  void begin(const StartingPoint& start, const Timetable& timetable, double start_up_seconds);
  void begin_without_training(double start_up_seconds);

  // Each of these three takes the time since the last of them, or since a call that logs.
  void stepped(int64_t step, int64_t samples, int64_t tokens);
  void spent_on_saving() { charge("saving"); }
  void logged(const LogEntry& entry);
  void logged_results(const std::string& split, Metrics metrics);

  // Before retention may remove anything of it.
  void saved_checkpoint(const fs::path& folder, int64_t step);
  void saved_final_model();

  void finish();
  void fail(const std::exception& error);

 private:
  struct Work {
    double seconds = 0;
    int64_t samples = 0;
    int64_t tokens = 0;
  };

  void open_files(const RunDescription& run, const std::vector<Observation>& history,
                  const std::string& prefix);
  void open_trackers(const RunDescription& run, const std::vector<Observation>& history);
  void add(Observation observation);
  double charge(const std::string& phase);
  void keep_artifact(int64_t step, bool is_final,
                     const std::function<std::vector<fs::path>()>& files);
  void end(RunEnding ending, bool may_upload);
  double epoch_after(int64_t step) const;

  const RunContext& context_;
  const TrainOptions& options_;
  const Inputs& inputs_;
  std::deque<BackgroundSink> sinks_;  // W&B's is the last.
  std::optional<WandbSettings> wandb_;
  std::optional<ArtifactStore> artifacts_;
  int64_t step_ = 0;
  int64_t steps_per_epoch_ = 1;
  Stopwatch lap_;
  Metrics phase_seconds_;
  Work unlogged_;
};

}  // namespace lockstep
