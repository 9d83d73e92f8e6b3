#include "ranking.hpp"

#include <algorithm>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/report/sweep_page.hpp"
#include "lockstep/report/wandb.hpp"

namespace lockstep {
namespace {

using TableRow = std::vector<std::string>;

std::string short_text(const std::string& json_text) {
  const Json value = Json::parse(json_text);
  if (value.is_number_float()) return fmt::format("{:.4g}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : json_text;
}

// Empty if no trial has a score.
std::string winners_command(const SweepPlan& plan, std::span<const Trial* const> order) {
  if (order.empty() || !order.front()->score) return "";
  const Trial& best = *order.front();
  return plan.flags.command_of(best.values, plan.folder / ("repeat-of-" + best.name));
}

void print_table(Log& log, const std::vector<TableRow>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i + 1 < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    log.line(line + row.back());
  }
}

void print_upload_command(Log& log, const SweepPlan& plan) {
  const ReportOptions& options = plan.flags.example().report;
  if (!options.wandb) return;
  Log silent;  // Each trial has warned already.
  const RunDescription any_trial{.folder = plan.folder / "trial"};
  const WandbSettings settings = read_wandb_settings(environment_text, options, any_trial, silent);
  if (settings.mode != WandbSettings::Mode::offline) return;
  log.info("wandb: to upload the trials: wandb sync {}/offline-run-*",
           settings.folder.parent_path() == any_trial.folder
               ? shell_word(plan.folder) + "/trial-*/wandb"
               : shell_word(settings.folder));
}

}  // namespace

std::string values_text(const JsonValues& values) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : values) pairs.push_back(name + " " + short_text(value));
  return join(pairs);
}

void print_ranking(Log& log, const SweepPlan& plan, std::span<const Trial> trials) {
  if (trials.empty()) return;
  std::vector<std::string> varied;
  for (const SweepParameter& parameter : plan.file.parameters) {
    if (!parameter.is_constant()) varied.push_back(parameter.name);
  }
  std::vector<TableRow> rows{{"rank", "trial", plan.file.metric.name, "state"}};
  rows.front().insert(rows.front().end(), varied.begin(), varied.end());
  const std::vector<const Trial*> order = ranked(trials, plan.file.metric);
  for (const Trial* trial : order) {
    TableRow row{trial->score ? std::to_string(rows.size()) : "-", trial->name,
                 trial->score ? fmt::format("{:.6g}", *trial->score) : "-",
                 std::string(name_of(trial->state))};
    for (const std::string& name : varied) row.push_back(short_text(trial->values.at(name)));
    rows.push_back(std::move(row));
  }
  log.line("***** sweep ranking *****");
  print_table(log, rows);
  log.info("{} and report.html beside it have this too", (plan.folder / "ranking.json").string());
  if (const auto failed = std::ranges::count(trials, TrialState::failed, &Trial::state)) {
    log.warn("{} failed; the sweep's command tries again", counted(failed, "trial"));
  }
  print_upload_command(log, plan);
  if (const std::string command = winners_command(plan, order); !command.empty()) {
    const Trial& best = *order.front();
    log.info(
        "the best model is in {}; this command repeats it{}:\n{}",
        (plan.folder / best.name).string(),
        best.state == TrialState::stopped_early ? ", and goes on where Hyperband ended it" : "",
        command);
  }
}

void write_ranking(const SweepPlan& plan, std::span<const Trial> trials) {
  const SweepMetric& metric = plan.file.metric;
  const std::vector<const Trial*> order = ranked(trials, metric);
  const std::string command = winners_command(plan, order);
  Json entries = Json::array();
  for (const Trial* trial : order) {
    Json values = Json::object();
    for (const auto& [name, text] : trial->values) values[name] = Json::parse(text);
    entries.push_back({{"rank", trial->score ? Json(entries.size() + 1) : Json()},
                       {"name", trial->name},
                       {"score", trial->score ? Json(*trial->score) : Json()},
                       {"state", name_of(trial->state)},
                       {"parameters", values},
                       {"seconds", trial->seconds},
                       {"weights_removed", trial->weights_removed},
                       {"note", trial->note}});
  }
  write_json(plan.folder / "ranking.json",
             {{"metric", metric.name},
              {"goal", metric.maximize ? "maximize" : "minimize"},
              {"best_trial", command.empty() ? Json() : Json(order.front()->name)},
              {"best_command", command.empty() ? Json() : Json(command)},
              {"trials", entries}});
}

void write_ranking_page(const SweepPlan& plan, std::span<const Trial> trials) {
  const SweepMetric& metric = plan.file.metric;
  SweepPage page{.title = plan.name,
                 .method = std::string(name_of(plan.file.method)),
                 .metric = metric.name,
                 .greater_is_better = metric.maximize,
                 .best_command = winners_command(plan, ranked(trials, metric))};
  for (const Trial& trial : trials) {
    page.trials.push_back({trial.name, std::string(name_of(trial.state)), trial.note, trial.values,
                           trial.score, trial.seconds});
  }
  write_sweep_report(plan.folder, page);
}

}  // namespace lockstep
