#include <fmt/chrono.h>

#include <algorithm>
#include <sstream>

#include "lockstep/base/paths.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/report/wandb.hpp"

namespace lockstep {
namespace {

using Mode = WandbSettings::Mode;
using LogModel = WandbSettings::LogModel;

std::string first_of(std::initializer_list<std::string> values) {
  const auto* const found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

bool is_true(const std::string& word) {
  return word == "true" || word == "1" || word == "yes" || word == "on";
}

Mode read_mode(const VariableLookup& variable, bool has_agent, Log& log) {
  const std::string word = lower_case(variable("WANDB_MODE"));
  if (word == "disabled" || is_true(lower_case(variable("WANDB_DISABLED")))) return Mode::disabled;
  // An agent has a server, which learns the score in no other way.
  if (word == "online" || word == "run" || (word.empty() && has_agent)) return Mode::online;
  if (!word.empty() && word != "offline" && word != "dryrun") {
    log.warn("WANDB_MODE is not online, offline or disabled, and is taken as offline");
  }
  return Mode::offline;
}

LogModel read_log_model(const VariableLookup& variable, Log& log) {
  const std::string word = lower_case(variable("WANDB_LOG_MODEL"));
  if (word == "checkpoint") return LogModel::checkpoint;
  if (word == "end" || is_true(word)) return LogModel::end;
  if (!word.empty() && word != "false" && word != "0") {
    log.warn("WANDB_LOG_MODEL is not checkpoint, end or false, and is taken as false");
  }
  return LogModel::no;
}

// The id becomes part of a file's name and of a URL.
std::string read_id(const VariableLookup& variable, Log& log) {
  std::string id = variable("WANDB_RUN_ID");
  const bool is_usable =
      id.size() <= 128 && std::ranges::none_of(id, [](unsigned char letter) {
        return letter <= ' ' || std::string_view(":;,#?/\\'%").find(static_cast<char>(letter)) !=
                                    std::string_view::npos;
      });
  if (is_usable) return id;
  log.warn(
      "WANDB_RUN_ID is not used: an id has at most 128 characters, no space, and none of "
      ":;,#?/\\'%");
  return "";
}

std::vector<std::string> read_tags(const VariableLookup& variable) {
  std::vector<std::string> tags;
  std::istringstream list(variable("WANDB_TAGS"));
  for (std::string tag; std::getline(list >> std::ws, tag, ',');) {
    tag.erase(tag.find_last_not_of(' ') + 1);
    if (!tag.empty()) tags.push_back(tag);
  }
  return tags;
}

fs::path run_file(const fs::path& run_folder, const WandbSettings& settings) {
  return run_folder / fmt::format("run-{}.wandb", settings.id);
}

}  // namespace

WandbSettings read_wandb_settings(const VariableLookup& variable, const ReportOptions& options,
                                  const RunDescription& run, Log& log) {
  const bool is_trial = !options.group.empty();
  const auto unless_trial = [&](const char* name) { return is_trial ? "" : variable(name); };
  if (const std::string watch = lower_case(variable("WANDB_WATCH"));
      !watch.empty() && watch != "false") {
    log.info("note: WANDB_WATCH has no effect here: histograms of tensors are not logged");
  }
  const std::string sweep_id = unless_trial("WANDB_SWEEP_ID");
  return {.mode = read_mode(variable, !sweep_id.empty(), log),
          .log_model = read_log_model(variable, log),
          .folder = fs::path(first_of({expand_home(variable("WANDB_DIR")), run.folder})) / "wandb",
          .id = first_of({is_trial ? "" : read_id(variable, log), run.id}),
          .own_id = run.id,
          .name = first_of(
              {run.name, is_trial ? run.folder.filename().string() : variable("WANDB_NAME")}),
          .project = first_of({variable("WANDB_PROJECT"), options.project, "huggingface"}),
          .entity = variable("WANDB_ENTITY"),
          .group = first_of({variable("WANDB_RUN_GROUP"), options.group}),
          .job_type = variable("WANDB_JOB_TYPE"),
          .notes = variable("WANDB_NOTES"),
          .sweep_id = sweep_id,
          .tags = read_tags(variable)};
}

fs::path make_wandb_run_folder(const WandbSettings& settings) {
  const std::string owners_mark = "lockstep-" + settings.own_id;
  make_folders(settings.folder);
  for (const fs::path& folder : fs::directory_iterator(settings.folder)) {
    if (folder.filename().string().ends_with("-" + settings.id) && is_there(folder / owners_mark) &&
        is_there(run_file(folder, settings))) {
      return run_file(folder, settings);
    }
  }
  for (std::time_t time = std::time(nullptr);; ++time) {
    std::tm local{};
    localtime_r(&time, &local);
    const fs::path folder =
        settings.folder / fmt::format("offline-run-{:%Y%m%d_%H%M%S}-{}", local, settings.id);
    if (!fs::create_directory(folder)) continue;
    make_folders(folder / "files");
    File::create(folder / owners_mark);
    return run_file(folder, settings);
  }
}

}  // namespace lockstep
