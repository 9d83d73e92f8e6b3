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

// With a broken GPU, say, the sweep would otherwise use up all its trials.
constexpr int most_failures_in_a_row = 5;
constexpr double seconds_between_reports = 30;
constexpr double seconds_between_looks = 0.5;
// The page takes longer with every trial, and groups wait while it is written.
constexpr double most_share_for_pages = 0.05;

}  // namespace

Coordinator::Coordinator(const SweepPlan& plan, const Rehearsal& rehearsal, Log& log)
    : plan_(plan), log_(log), lock_(plan.folder), allocation_end_(allocation_end()) {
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
    const auto is_set = [&](const SweepParameter& one) { return trial.values.contains(one.name); };
    if (trial.values.size() != plan_.file.parameters.size() ||
        !std::ranges::all_of(plan_.file.parameters, is_set)) {
      throw InputError("{}: the sweep cannot be resumed: {} has other parameters", file.string(),
                       trial.name);
    }
    if (trial.state == TrialState::failed) retried_.insert(trial.name);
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
  if (fatal_ || stop_is_requested() || is_out_of_time()) return std::nullopt;
  Trial* const trial = next_trial();
  if (trial == nullptr) return std::nullopt;
  const bool resumes = trial->state == TrialState::interrupted;
  trial->state = TrialState::running;
  trial->note.clear();
  trial->weights_removed = trial->failed_by_its_values = false;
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

void Coordinator::record(const Trial& ended) {
  Trial& trial = trial_named(ended.name) = ended;
  if (trial.state == TrialState::interrupted) pass_on_stop_of(trial);
  log_.info("{} {} after {}{}{}", trial.name,
            trial.state == TrialState::interrupted ? "was interrupted" : name_of(trial.state),
            format_duration(trial.seconds),
            trial.score ? fmt::format(" with {} {:.6g}", plan_.file.metric.name, *trial.score) : "",
            trial.note.empty() ? "" : ": " + trial.note);
  since_last_line_ = {};
  has_ended_a_trial_ = true;
  count_failures(trial);
  save();
}

// The cause moves from the trial's note to the sweep's message, which gives it once.
void Coordinator::pass_on_stop_of(Trial& trial) {
  constexpr std::string_view lead = ", because ";
  const size_t place = trial.note.find(lead);
  const std::string cause = trial.note.substr(place == std::string::npos ? 0 : place + lead.size());
  trial.note = trial.note.substr(0, place);
  if (!stop_is_requested()) stop(fmt::format("{} had to stop: {}", trial.name, cause));
}

// A retry does not count, or the same few trials could end every start before it gets further.
void Coordinator::count_failures(const Trial& trial) {
  if (trial.state != TrialState::failed) {
    failures_in_a_row_ = 0;
  } else if (!trial.failed_by_its_values && !retried_.contains(trial.name) &&
             ++failures_in_a_row_ == most_failures_in_a_row) {
    give_up(RunError("{} trials in a row failed, the last because: {}", most_failures_in_a_row,
                     trial.note));
  }
}

void Coordinator::stop(std::string reason) {
  if (stop_reason_.empty()) stop_reason_ = std::move(reason);
  request_stop();
}

// A running trial watches the time itself, but only once it has taken a step. Some trial always
// runs, or a job could be requeued for ever.
bool Coordinator::is_out_of_time() {
  if (!has_ended_a_trial_) return false;
  const StopOptions& limits = plan_.flags.example().stop;
  const auto in_words = [&]() -> std::string {
    if (limits.max_time > 0 && plan_.clock.seconds() + plan_.start_up_seconds >= limits.max_time) {
      return "--max_time is nearly used up";
    }
    if (!allocation_end_) return "";
    const std::chrono::duration<double> left = *allocation_end_ - std::chrono::system_clock::now();
    if (left.count() > plan_.start_up_seconds + limits.margin) return "";
    return fmt::format("the allocation ends in {:.0f} s", left.count());
  };
  if (stop_reason_.empty()) stop_reason_ = in_words();
  return !stop_reason_.empty();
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
  fs::rename(file, plan_.folder / stopped_file_name, ignored);
  stop(file.string() + " was found");
}

void Coordinator::give_up(const Error& error) {
  if (!fatal_) fatal_ = error;
}

void Coordinator::conclude() {
  next_page_due_ = 0;
  try {
    save();
  } catch (const Error& error) {
    give_up(error);
  }
  const std::vector<Trial>& trials = ledger_.trials;
  if (has_reached_target()) {
    log_.info("a trial has reached the target of {}", *plan_.file.metric.target);
  } else if (std::ssize(trials) < plan_.most_trials && !fatal_ && !fresh_point()) {
    log_.info("the search has found no more values to try");
  }
  print_ranking(log_, plan_, trials);
  if (fatal_) throw Error(*fatal_);
  if (std::ranges::any_of(trials, &Trial::is_pending) || fresh_point()) {
    throw stopped("the sweep", stop_reason_.empty() ? "rank 0 got a signal" : stop_reason_,
                  plan_.flags.example());
  }
  if (std::ranges::none_of(trials, [](const Trial& trial) { return trial.score.has_value(); })) {
    throw RunError("no trial has a score{}",
                   trials.empty() ? "" : "; the last gave: " + trials.back().note);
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
  write_ranking(plan_, ledger_.trials);
  if (plan_.clock.seconds() >= next_page_due_) write_page();
}

void Coordinator::write_page() {
  const Stopwatch clock;
  try {
    write_ranking_page(plan_, ledger_.trials);
  } catch (const std::exception& error) {
    log_.warn("the sweep's report is out of date: {}", error.what());
  }
  next_page_due_ = plan_.clock.seconds() + (clock.seconds() / most_share_for_pages);
}

}  // namespace lockstep
