#include "trial_runner.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/train/job.hpp"
#include "lockstep/train/observer.hpp"
#include "lockstep/train/stopping.hpp"
#include "trial_weights.hpp"

namespace lockstep {
namespace {

std::vector<double> reports_of(std::span<const LogEntry> history, const std::string& metric) {
  std::vector<double> reports;
  for (const LogEntry& entry : history) {
    const std::optional<double> value = find_metric(entry.metrics, metric);
    if (value && std::isfinite(*value)) reports.push_back(*value);
  }
  return reports;
}

// An error keeps only its words as the ranks agree on it. These are training's and evaluation's.
bool tells_of_divergence(std::string_view message) {
  return message.find("so the run cannot go on") != std::string_view::npos ||
         message.find("the model has diverged") != std::string_view::npos;
}

// From a checkpoint, or with only its final evaluation left to do.
bool can_go_on(const fs::path& folder) {
  if (std::ranges::any_of(list_checkpoints(folder), &CheckpointEntry::has_optimizer)) return true;
  if (!fs::exists(folder / engine_state_file_name) || !holds_weights(folder)) return false;
  const Json state = read_json_object(folder / trainer_state_file_name);
  return state.at("global_step") == state.at("max_steps");
}

struct LogCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

class TrialRun final : public RunObserver {
 public:
  TrialRun(const RunContext& group, const SweepPlan& plan, CoordinatorLink& link, Trial& trial)
      : group_(group),
        ranks_(group.worker.ranks),
        plan_(plan),
        metric_(plan.file.metric.name),
        link_(link),
        trial_(trial),
        folder_(plan.folder / trial.name) {}

  void run() {
    try {
      run_job({.worker = group_.worker,
               .log = log_,
               .phase = group_.phase,
               .hardware = group_.hardware,
               .observer = this,
               .neighbours = group_.neighbours},
              prepare());
      trial_.state = trial_.note.empty() ? TrialState::finished : TrialState::stopped_early;
      ranks_.agree_on_root([&] {
        read_score();
        return "";
      });
    } catch (const std::exception& error) {
      if (ranks_.size() > 1 && dynamic_cast<const AgreedError*>(&error) == nullptr) throw;
      take_in(error);
    }
  }

  bool ends_run(std::span<const LogEntry> history) override {
    const std::vector<double> fresh = reports_of(history.subspan(entries_seen_), metric_);
    if (entries_seen_ == 0) trial_.reports.clear();
    entries_seen_ = history.size();
    if (fresh.empty()) return false;
    const size_t first = trial_.reports.size();
    trial_.reports.insert(trial_.reports.end(), fresh.begin(), fresh.end());
    trial_.note = ranks_.agree_on_root([&] { return link_.judge(trial_.name, first, fresh); });
    if (trial_.note.empty()) return false;
    log_.info("stopping early: {}", trial_.note);
    return true;
  }

 private:
  void take_in(const std::exception& error) {
    const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    std::string& note = trial_.note;
    note = lacks_memory ? "out of memory" : error.what();
    log_.info("lockstep: {}", note);
    if (exit_code_of(error) == exit_stopped) {
      trial_.state = TrialState::interrupted;
      note = note.substr(0, note.find("; the same command"));
      return;
    }
    trial_.state = tells_of_divergence(note) ? TrialState::diverged : TrialState::failed;
    trial_.failed_by_its_values =
        exit_code_of(error) == exit_bad_input || note.find("out of memory") != std::string::npos;
  }

  TrainOptions prepare() {
    const std::string resumes = ranks_.agree_on_root([&] {
      make_folders(folder_);
      const fs::path file = folder_ / "train.log";
      log_file_.reset(std::fopen(file.c_str(), "ae"));
      if (!log_file_) throw RunError("{}: cannot write: {}", file.string(), system_message());
      log_ = Log(log_file_.get(), /*terminal=*/false);
      return can_go_on(folder_) ? "yes" : "";
    });
    TrainOptions options;
    ranks_.agree([&] {
      options = plan_.flags.options_of(trial_.values, trial_.name);
      group_.worker.launcher.require(options.parallel.dtype);
    });
    // The folder is this trial's alone, so what cannot be resumed there may be replaced.
    options.output.overwrite_output_dir = resumes.empty();
    options.report.group = plan_.name;
    return options;
  }

  // From the files, since a run that had finished before the sweep was killed logs nothing.
  void read_score() {
    trial_.reports = reports_of(read_run_state(folder_).history, metric_);
    const Metrics results = metrics_from_json(read_json_object(folder_ / "all_results.json"));
    std::optional<double> score = find_metric(results, metric_ == "loss" ? "train_loss" : metric_);
    if (metric_ == "loss" && !trial_.reports.empty()) score = trial_.reports.back();
    if (!score) throw RunError("the run gave no {}", metric_);
    if (!std::isfinite(*score)) throw RunError("{} is not finite: the model has diverged", metric_);
    trial_.score = score;
  }

  const RunContext& group_;
  const Communicator& ranks_;
  const SweepPlan& plan_;
  const std::string& metric_;
  CoordinatorLink& link_;
  Trial& trial_;
  fs::path folder_;
  std::unique_ptr<std::FILE, LogCloser> log_file_;
  Log log_;
  size_t entries_seen_ = 0;
};

}  // namespace

void run_trial(const RunContext& group, const SweepPlan& plan, CoordinatorLink& link,
               Trial& trial) {
  const Stopwatch clock;
  name_assignment(trial.name);
  TrialRun(group, plan, link, trial).run();
  name_assignment("");
  group.phase = {"choosing a trial", 0};
  trial.seconds += clock.seconds();
}

}  // namespace lockstep
