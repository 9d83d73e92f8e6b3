#include "reporting.hpp"

#include <algorithm>
#include <random>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/report/metrics_file.hpp"
#include "lockstep/train/stopping.hpp"
#include "lockstep/train/timetable.hpp"
#include "run_description.hpp"
#include "wandb_upload.hpp"

namespace lockstep {
namespace {

// How long the end of a job waits for a sink that shows no sign of life.
constexpr double patience_seconds = 10;

// Artifacts are always in the output folder, where a hard link can be made.
fs::path artifact_folder(const RunDescription& run) {
  return run.folder / "wandb" / "artifacts" / run.id;
}

fs::path tensorboard_folder(const ReportOptions& options, const RunDescription& run) {
  return options.logging_dir.empty() ? run.folder / "runs" / run.id : fs::path(options.logging_dir);
}

template <class Work>
void only_warn_if_it_fails(Log& log, std::string_view what, const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    log.warn("{} failed, and the run goes on: {}", what, error.what());
  }
}

}  // namespace

void Reporting::begin(const StartingPoint& start, const Timetable& timetable,
                      double start_up_seconds) {
  if (!context_.worker.ranks.is_root()) return;
  step_ = start.state.step;
  steps_per_epoch_ = timetable.steps_per_epoch();
  only_warn_if_it_fails(context_.log, "reporting", [&] {
    RunDescription run = describe_run(context_, options_, inputs_, start.state.run_id);
    run.total_steps = timetable.total_steps();
    const std::vector<Observation> written = read_metrics_file(run.folder / metrics_file_name);
    auto [history, phase_seconds] = restore_history(start.state.history, written, unix_time_now());
    phase_seconds_ = std::move(phase_seconds);
    add_seconds(phase_seconds_, "start-up", start_up_seconds);
    const bool is_finished = start.kind == StartingPoint::Kind::finished;
    // No checkpoint has these, and this command will not make them again.
    for (const Observation& old : written) {
      if (is_finished && old.entry.step == step_ &&
          ((old.result_of == "eval" && !inputs_.validation) ||
           (old.result_of == "predict" && !inputs_.test))) {
        history.push_back(old);
      }
    }
    open_files(run, history, "");
    open_trackers(run, history);
  });
  // A kill may have come between a save and its artifact.
  if (start.kind == StartingPoint::Kind::checkpoint) saved_checkpoint(start.folder, step_);
  if (start.kind == StartingPoint::Kind::finished) saved_final_model();
}

void Reporting::begin_without_training(double start_up_seconds) {
  if (!context_.worker.ranks.is_root()) return;
  only_warn_if_it_fails(context_.log, "reporting", [&] {
    std::random_device entropy;
    const RunDescription run = describe_run(context_, options_, inputs_,
                                            fmt::format("{:08x}{:08x}", entropy(), entropy()));
    add_seconds(phase_seconds_, "start-up", start_up_seconds);
    // A model is often evaluated into the folder that it was trained in.
    const std::vector<Observation> written = read_metrics_file(run.folder / metrics_file_name);
    open_files(run, {}, !written.empty() && written.back().entry.step > 0 ? "eval_" : "");
    open_trackers(run, {});
  });
}

void Reporting::open_files(const RunDescription& run, const std::vector<Observation>& history,
                           const std::string& prefix) {
  lap_ = {};
  const std::string metrics = prefix + std::string(metrics_file_name);
  const std::string page = prefix + std::string(report_file_name);
  sinks_.emplace_back(metrics, make_metrics_sink(run.folder / metrics), history);
  sinks_.emplace_back(page, make_page_sink(run.folder / page, run), history);
}

void Reporting::open_trackers(const RunDescription& run, const std::vector<Observation>& history) {
  Log& log = context_.log;
  if (options_.report.tensorboard) {
    const fs::path folder = tensorboard_folder(options_.report, run);
    log.info("TensorBoard: events in {}", folder.string());
    sinks_.emplace_back("TensorBoard's log", make_tensorboard_sink(folder, run), history);
  }
  if (!options_.report.wandb) return;
  const WandbSettings settings = read_wandb_settings(environment_text, options_.report, run, log);
  if (settings.mode == WandbSettings::Mode::disabled) {
    log.info("note: --report_to wandb has no effect: WANDB_MODE or WANDB_DISABLED turns it off");
    return;
  }
  log.info("wandb: run {} of the project {}, in {}", settings.id, settings.project,
           settings.folder.string());
  if (settings.log_model == WandbSettings::LogModel::checkpoint && options_.do_train) {
    log.info("wandb: every checkpoint is an artifact, and takes disk space until it is uploaded");
  }
  const ArtifactStore artifacts(artifact_folder(run));
  only_warn_if_it_fails(log, "clearing the artifacts of lost steps",
                        [&] { artifacts.forget_after(step_); });
  sinks_.emplace_back("W&B's log", make_wandb_sink(settings, run, artifacts), history);
  wandb_ = settings;
  artifacts_ = artifacts;
}

double Reporting::charge(const std::string& phase) {
  const double seconds = std::exchange(lap_, {}).seconds();
  add_seconds(phase_seconds_, phase, seconds);
  return seconds;
}

double Reporting::epoch_after(int64_t step) const {
  return static_cast<double>(step) / static_cast<double>(steps_per_epoch_);
}

void Reporting::stepped(int64_t step, int64_t samples, int64_t tokens) {
  step_ = step;
  unlogged_.seconds += charge("training");
  unlogged_.samples += samples;
  unlogged_.tokens += tokens;
}

void Reporting::logged(const LogEntry& entry) {
  Observation observation{.entry = entry};
  if (!find_metric(entry.metrics, "loss")) {
    charge("evaluation");
  } else if (const Work work = std::exchange(unlogged_, {}); work.seconds > 0) {
    observation.throughput = {
        {"samples_per_second", static_cast<double>(work.samples) / work.seconds},
        {"tokens_per_second", static_cast<double>(work.tokens) / work.seconds}};
  }
  add(std::move(observation));
}

void Reporting::logged_results(const std::string& split, Metrics metrics) {
  charge(split == "train" ? "saving" : "evaluation");
  std::erase_if(metrics, [](const Metric& metric) { return metric.name == "epoch"; });
  add({.entry = {step_, epoch_after(step_), std::move(metrics)}, .result_of = split});
}

void Reporting::add(Observation observation) {
  observation.unix_time = unix_time_now();
  observation.phase_seconds = phase_seconds_;
  for (BackgroundSink& sink : sinks_) {
    sink.print_warnings(context_.log);
    sink.add(observation);
  }
}

void Reporting::saved_checkpoint(const fs::path& folder, int64_t step) {
  if (!wandb_ || wandb_->log_model != WandbSettings::LogModel::checkpoint) return;
  keep_artifact(step, /*is_final=*/false, [&] {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (entry.is_regular_file()) files.push_back(entry);
    }
    return files;
  });
}

void Reporting::saved_final_model() {
  if (wandb_ && wandb_->log_model != WandbSettings::LogModel::no) {
    keep_artifact(step_, /*is_final=*/true, [&] {
      const fs::path folder = options_.output.output_dir;
      std::vector<fs::path> files{folder / final_weights_name(inputs_)};
      for (const NamedFile& file : inputs_.model_files) files.push_back(folder / file.name);
      return files;
    });
  }
  spent_on_saving();
}

void Reporting::keep_artifact(int64_t step, bool is_final,
                              const std::function<std::vector<fs::path>()>& files) {
  const Artifact artifact{step, epoch_after(step), is_final};
  only_warn_if_it_fails(context_.log, "making an artifact of " + artifact.label(), [&] {
    const Computing copying;  // Where there are no hard links.
    artifacts_->keep(artifact, files());
    sinks_.back().announce_artifact();
  });
}

void Reporting::finish() {
  context_.worker.ranks.agree_on_root([&] {
    end({}, /*may_upload=*/true);
    return "";
  });
}

void Reporting::fail(const std::exception& error) {
  const Communicator& ranks = context_.worker.ranks;
  const int code = exit_code_of(error);
  const RunEnding ending{
      .kind = code == exit_stopped ? RunEnding::Kind::stopped : RunEnding::Kind::failed,
      .exit_code = code,
      .message = without_secrets(error.what(), options_)};
  // The other ranks know nothing of it, and wait in some collective until this one aborts the job.
  if (ranks.size() > 1 && dynamic_cast<const AgreedError*>(&error) == nullptr) {
    end(ending, /*may_upload=*/false);
    return;
  }
  ranks.agree_on_root([&] {
    end(ending, /*may_upload=*/code != exit_stopped);
    return "";
  });
}

void Reporting::end(RunEnding ending, bool may_upload) {
  if (sinks_.empty()) return;
  ending.step = step_;
  ending.phase_seconds = phase_seconds_;
  for (BackgroundSink& sink : sinks_) {
    if (!may_upload) sink.hurry();
    sink.finish(ending);
  }
  bool last_is_complete = false;
  for (BackgroundSink& sink : sinks_) {
    const WaitingUnderDeadline waiting("the reports to be written", patience_seconds);
    last_is_complete = sink.wait(context_.log, patience_seconds);
  }
  sinks_.clear();
  if (const auto wandb = std::exchange(wandb_, std::nullopt); wandb && last_is_complete) {
    only_warn_if_it_fails(context_.log, "the upload to W&B", [&] {
      hand_over_to_wandb(context_.log, options_, *wandb, *artifacts_,
                         may_upload && !stop_is_requested());
    });
  }
}

}  // namespace lockstep
