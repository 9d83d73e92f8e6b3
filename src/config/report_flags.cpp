#include "report_flags.hpp"

#include <algorithm>

#include "documents.hpp"
#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/user_words.hpp"

namespace lockstep {
namespace {

void read_report_to(const Setting& setting, TrainOptions& options) {
  const std::vector<std::string> names{
      "none",    "all",     "wandb", "tensorboard", "azure_ml", "clearml", "codecarbon", "comet_ml",
      "dagshub", "dvclive", "flyte", "kubeflow",    "mlflow",   "neptune", "swanlab",    "trackio"};
  for (const std::string& word : setting.items()) {
    const Setting one{.name = setting.name, .origin = setting.origin, .words = {word}};
    const size_t index = one.choice(names);
    const std::string& name = names[index];
    if (name == "all" || name == "wandb") options.report.wandb = true;
    if (name == "all" || name == "tensorboard") options.report.tensorboard = true;
    if (index > 3) {
      options.notes.push_back(no_effect_note(
          "--report_to " + name,
          "the trackers are wandb and tensorboard; the metrics are also in metrics.jsonl"));
    }
  }
}

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// A number or a truth value if it reads as one.
Json typed(const std::string& word) {
  const Json value = Json::parse(lower_case(word), nullptr, false);
  return value.is_number() || value.is_boolean() ? value : Json(word);
}

Json typed_throughout(Json value) {
  if (value.is_string()) return typed(value.get<std::string>());
  if (value.is_structured()) {
    for (Json& item : value) item = typed_throughout(item);
  }
  return value;
}

// An option with no variable of its own is known only by what was given.
std::optional<Json> value_of(const Option& option, const Draft& draft) {
  Setting setting{.name = option.name, .words = {option.fallback}};
  if (option.current) {
    setting.words = {option.current()};
  } else if (const Setting* given = draft.find(option.name)) {
    setting = *given;
  } else if (draft.find("deepspeed") != nullptr) {
    return std::nullopt;  // Its config may have set it.
  }
  if (option.form == Form::list) return typed_throughout(setting.items());
  if (setting.words.empty() || setting.words.front().empty()) return Json();
  const bool is_text = option.value_name == "TEXT" || option.value_name == "PATH";
  return is_text ? Json(setting.words.front()) : typed(setting.words.front());
}

// The server replaces a run's config with ours, and a sweep reads its parameters back from there.
void read_agents_parameters(TrainOptions& options) {
  try {
    const std::string file = environment_text("WANDB_SWEEP_PARAM_PATH");
    if (file.empty()) return;
    for (const Setting& parameter : read_flag_file(file)) {
      const Json wrapped = Json::parse(parameter.text(), nullptr, false);
      if (!wrapped.contains("value")) continue;
      options.report.parameters[parameter.name] = json_text(typed_throughout(wrapped.at("value")));
    }
  } catch (const InputError& error) {
    options.notes.push_back(fmt::format(
        "W&B's config lacks the sweep's own names of its parameters: {}", error.what()));
  }
}

// An agent's server learns a trial's score from the upload alone.
void settle_for_agent(Draft& draft) {
  TrainOptions& options = draft.options;
  if (environment_text("WANDB_SWEEP_ID").empty()) return;
  if (draft.find("report_to") == nullptr) options.report.wandb = true;
  read_agents_parameters(options);
}

}  // namespace

void add_report_options(OptionTable& table, TrainOptions& options) {
  ReportOptions& report = options.report;
  table
      .custom("report_to", "NAME...", "none",
              "Trackers to write to: wandb, tensorboard, all or none. Neither needs a network.",
              [&options](const Setting& setting) { read_report_to(setting, options); })
      .form = Form::list;
  table.path("logging_dir", report.logging_dir,
             "Where TensorBoard's events go, in place of runs/ in --output_dir.");
  table.text("project", report.project, "The project in W&B, unless WANDB_PROJECT names one.");
  table.add("wandb_sync_timeout", report.wandb_sync_timeout, positive,
            "Seconds that the upload may take at the end of a run with WANDB_MODE=online.");
}

void settle_reports(const OptionTable& table, Draft& draft) {
  settle_for_agent(draft);
  ReportOptions& report = draft.options.report;
  if (!report.tensorboard)
    draft.note_no_effect({"logging_dir"}, "--report_to does not name tensorboard");
  if (!report.wandb)
    draft.note_no_effect({"project", "wandb_sync_timeout"}, "--report_to does not name wandb");
  if (report.logging_dir.empty())
    report.logging_dir = expand_home(environment_text("TENSORBOARD_LOGGING_DIR"));
  for (const Option& option : table.options()) {
    if (option.standing != Standing::honoured || option.form == Form::secret) continue;
    if (const auto value = value_of(option, draft)) report.flags[option.name] = json_text(*value);
  }
}

}  // namespace lockstep
