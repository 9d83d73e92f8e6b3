#include "ledger.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep {
namespace {

constexpr int ledger_format_version = 1;

TrialState state_named(const std::string& name) {
  for (int state = 0; state <= static_cast<int>(TrialState::skipped); ++state) {
    if (name_of(static_cast<TrialState>(state)) == name) return static_cast<TrialState>(state);
  }
  throw InputError("a trial cannot be \"{}\"", name);
}

// Weights are removed by its name.
bool is_sound(const Trial& trial) {
  return trial.name.starts_with("trial-") && trial.name.find('/') == std::string::npos &&
         trial.point.size() == trial.values.size() &&
         std::ranges::all_of(trial.point, [](double share) { return share >= 0 && share <= 1; }) &&
         std::ranges::all_of(trial.values, [](auto& entry) { return Json::accept(entry.second); });
}

}  // namespace

Json trial_to_json(const Trial& trial) {
  return {{"name", trial.name},
          {"state", name_of(trial.state)},
          {"point", trial.point},
          {"values", trial.values},
          {"reports", trial.reports},
          {"score", trial.score ? Json(*trial.score) : Json()},
          {"seconds", trial.seconds},
          {"note", trial.note},
          {"weights_removed", trial.weights_removed},
          {"failed_by_its_values", trial.failed_by_its_values}};
}

Trial trial_from_json(const Json& object) {
  const Json& score = object.at("score");
  return {.name = object.at("name"),
          .state = state_named(object.at("state")),
          .point = object.at("point").get<SweepPoint>(),
          .values = object.at("values").get<JsonValues>(),
          .reports = object.at("reports").get<std::vector<double>>(),
          .score = score.is_null() ? std::nullopt : std::optional(score.get<double>()),
          .seconds = object.at("seconds"),
          .note = object.at("note"),
          .weights_removed = object.at("weights_removed"),
          .failed_by_its_values = object.at("failed_by_its_values")};
}

Ledger read_ledger(const fs::path& file) {
  const Json saved = read_json_object(file);
  try {
    if (saved.at("format_version") > ledger_format_version) {
      throw InputError("it was written by a newer Lockstep");
    }
    Ledger ledger{.settings = saved.at("settings").get<decltype(Ledger::settings)>(),
                  .job_id = saved.at("job_id")};
    for (const Json& entry : saved.at("trials")) {
      const Trial& trial = ledger.trials.emplace_back(trial_from_json(entry));
      if (!is_sound(trial) || std::ranges::count(ledger.trials, trial.name, &Trial::name) > 1) {
        throw InputError("the entry of \"{}\" is damaged", trial.name);
      }
    }
    return ledger;
  } catch (const std::exception& error) {
    throw InputError("{}: the sweep cannot be resumed: {}", file.string(), error.what());
  }
}

void write_ledger(const fs::path& file, const Ledger& ledger) {
  Json trials = Json::array();
  for (const Trial& trial : ledger.trials) trials.push_back(trial_to_json(trial));
  write_json(file, {{"format_version", ledger_format_version},
                    {"job_id", ledger.job_id},
                    {"settings", ledger.settings},
                    {"trials", trials}});
}

}  // namespace lockstep
