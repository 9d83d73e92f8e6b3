#include "coordinator.hpp"

#include <algorithm>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/folders.hpp"
#include "lockstep/sweep/search.hpp"
#include "lockstep/train/allocation.hpp"
#include "lockstep/train/stopping.hpp"
#include "ranking.hpp"
#include "trial_weights.hpp"

namespace lockstep {
namespace {

// With a full disk, say, the sweep would otherwise use up all its trials.
constexpr int most_failures_in_a_row = 5;
constexpr double seconds_between_reports = 30;
constexpr double seconds_between_looks = 0.5;

}  // namespace

Coordinator::Coordinator(const SweepPlan& plan, const Rehearsal& rehearsal, Log& log)
    : plan_(plan), log_(log), lock_(plan.folder) {
  if (const auto& warning = lock_.warning()) log.warn("{}", *warning);
  remove_tree(plan.folder / stopped_file_name);
  // --overwrite_output_dir must not undo what this job did before it was requeued.
  const bool overwrites = plan.flags.example().output.overwrite_output_dir;
  if (!overwrites || was_requeued()) resume(rehearsal, overwrites);
  ledger_.settings = rehearsal.settings;
  ledger_.job_id = environment_text("SLURM_JOB_ID");
  save();
}

void Coordinator::resume(const Rehearsal& rehearsal, bool overwrites) {
  constexpr std::string_view advice =
      "Choose another --output_dir, or pass --overwrite_output_dir to start anew there";
  const fs::path file = plan_.folder / ledger_file_name;
  if (!is_present(file)) {
    if (overwrites || !holds_weights(plan_.folder)) return;
    throw InputError("{} holds a run, whose reports a sweep would replace. {}",
                     plan_.folder.string(), advice);
  }
  Ledger saved = read_ledger(file);
  if (overwrites && saved.job_id != environment_text("SLURM_JOB_ID")) return;
  // With nothing but failures, the user has probably just mended their cause.
  const auto counts = [](const Trial& trial) {
    return trial.state != TrialState::failed && trial.state != TrialState::skipped;
  };
  if (const auto changes = rehearsal.changes_since(saved.settings); !changes.empty()) {
    if (overwrites || std::ranges::none_of(saved.trials, counts)) return;
    throw InputError("{} belongs to another sweep: {}. {}", plan_.folder.string(), join(changes, 6),
                     advice);
  }
  ledger_ = std::move(saved);
  for (Trial& trial : ledger_.trials) {
    if (trial.is_pending() || trial.state == TrialState::failed) {
      trial.state = TrialState::interrupted;
    }
  }
  const auto left = std::ranges::count_if(ledger_.trials, &Trial::is_pending);
  log_.info("resuming the sweep: {} ended, {} to go on with",
            counted(std::ssize(ledger_.trials) - left, "trial"), left);
}

std::optional<Trial> Coordinator::next(int first_rank) {
  look_for_stop_file();
  if (fatal_ || stop_is_requested()) return std::nullopt;
  Trial* const trial = next_trial();
  if (trial == nullptr) return std::nullopt;
  const bool resumes = trial->state == TrialState::interrupted;
  trial->state = TrialState::running;
  trial->note.clear();
  trial->weights_removed = false;
  save();
  const int last_rank = first_rank + plan_.options.ranks_per_trial - 1;
  log_.info("{} {} on {}: {}", trial->name, resumes ? "resumes" : "starts",
            last_rank == first_rank ? fmt::format("rank {}", first_rank)
                                    : fmt::format("ranks {} to {}", first_rank, last_rank),
            values_text(trial->values));
  return *trial;
}

Trial* Coordinator::next_trial() {
  std::vector<Trial>& trials = ledger_.trials;
  const auto waiting = std::ranges::find(trials, TrialState::interrupted, &Trial::state);
  if (waiting != trials.end()) return &*waiting;
  while (std::optional<SweepPoint> point = fresh_point()) {
    Trial& trial = trials.emplace_back(Trial{
        .name = free_name(), .point = *point, .values = values_at(plan_.file.parameters, *point)});
    trial.note = plan_.flags.fault_of(trial.values);
    if (trial.note.empty()) return &trial;
    trial.state = TrialState::skipped;
    log_.info("{} is skipped: {}", trial.name, trial.note);
  }
  return nullptr;
}

std::optional<SweepPoint> Coordinator::fresh_point() const {
  if (std::ssize(ledger_.trials) >= plan_.most_trials || has_reached_target()) return std::nullopt;
  return next_point(plan_.file, ledger_.trials, RandomKey(plan_.options.search_seed),
                    [&](const JsonValues& values) { return plan_.flags.fault_of(values).empty(); });
}

// A folder that is not in the ledger is another sweep's, and is left as it is.
std::string Coordinator::free_name() const {
  for (size_t number = ledger_.trials.size() + 1;; ++number) {
    std::string name = fmt::format("trial-{:03}", number);
    if (std::ranges::count(ledger_.trials, name, &Trial::name) == 0 &&
        !is_present(plan_.folder / name)) {
      return name;
    }
  }
}

bool Coordinator::has_reached_target() const {
  const SweepMetric& metric = plan_.file.metric;
  return metric.target && std::ranges::any_of(ledger_.trials, [&](const Trial& trial) {
           return trial.score && metric.cost(*trial.score) <= metric.cost(*metric.target);
         });
}

std::string Coordinator::judge(const std::string& name, size_t first,
                               std::span<const double> reports) {
  const SweepMetric& metric = plan_.file.metric;
  Trial& trial = trial_named(name);
  trial.reports.resize(first);
  trial.reports.insert(trial.reports.end(), reports.begin(), reports.end());
  if (!reports.empty() && since_last_line_.seconds() > seconds_between_reports) {
    log_.info("{}: {} is now {:.6g}", name, metric.name, reports.back());
    since_last_line_ = {};
  }
  if (!plan_.file.hyperband) return "";
  std::vector<std::vector<double>> costs;
  for (const Trial& other : ledger_.trials) {
    for (double& value : costs.emplace_back(other.reports)) value = metric.cost(value);
  }
  const auto band = plan_.file.hyperband->failed_band(costs[&trial - ledger_.trials.data()], costs);
  if (!band) return "";
  return fmt::format("Hyperband found its {} too poor at report {}", metric.name, *band);
}

void Coordinator::record(const Trial& trial) {
  trial_named(trial.name) = trial;
  log_.info("{} {} after {}{}{}", trial.name,
            trial.state == TrialState::interrupted ? "was interrupted" : name_of(trial.state),
            format_duration(trial.seconds),
            trial.score ? fmt::format(" with {} {:.6g}", plan_.file.metric.name, *trial.score) : "",
            trial.note.empty() ? "" : ": " + trial.note);
  since_last_line_ = {};
  if (trial.state == TrialState::interrupted && !stop_is_requested()) {
    stop_reason_ = trial.name + " had to stop";
    request_stop();
  }
  failures_in_a_row_ = trial.state == TrialState::failed ? failures_in_a_row_ + 1 : 0;
  if (failures_in_a_row_ == most_failures_in_a_row) {
    give_up(RunError("{} trials in a row failed, the last because: {}", most_failures_in_a_row,
                     trial.note));
  }
  save();
}

bool Coordinator::should_stop() {
  if (since_last_look_.seconds() > seconds_between_looks) look_for_stop_file();
  return stop_is_requested();
}

void Coordinator::look_for_stop_file() {
  since_last_look_ = {};
  const fs::path file = plan_.folder / stop_file_name;
  std::error_code ignored;
  if (stop_is_requested() || !fs::exists(file, ignored)) return;
  stop_reason_ = file.string() + " was found";
  fs::rename(file, plan_.folder / stopped_file_name, ignored);
  request_stop();
}

void Coordinator::give_up(const Error& error) {
  if (!fatal_) fatal_ = error;
}

void Coordinator::conclude() {
  if (!fatal_) save();
  const std::vector<Trial>& trials = ledger_.trials;
  if (has_reached_target()) {
    log_.info("a trial has reached the target of {}", *plan_.file.metric.target);
  } else if (std::ssize(trials) < plan_.most_trials && !fatal_ && !fresh_point()) {
    log_.info("the search has found no more values to try");
  }
  print_ranking(log_, plan_, trials);
  if (fatal_) throw Error(*fatal_);
  if (std::ranges::any_of(trials, &Trial::is_pending) || fresh_point()) {
    throw stopped("the sweep", stop_reason_, plan_.flags.example());
  }
  if (std::ranges::none_of(trials, [](const Trial& trial) { return trial.score.has_value(); })) {
    throw RunError("no trial has a score");
  }
}

Trial& Coordinator::trial_named(const std::string& name) {
  return *std::ranges::find(ledger_.trials, name, &Trial::name);
}

// Weights go only once the ledger has the scores that condemn them.
void Coordinator::save() {
  write_ledger(plan_.folder / ledger_file_name, ledger_);
  if (remove_surplus_weights(plan_, ledger_.trials, log_)) {
    write_ledger(plan_.folder / ledger_file_name, ledger_);
  }
  write_ranking(plan_, ledger_.trials, log_);
}

}  // namespace lockstep
