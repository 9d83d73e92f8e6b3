#include "lockstep/sweep/trial_flags.hpp"

#include <algorithm>
#include <cerrno>
#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/sweep/search.hpp"

namespace lockstep {
namespace {

// A value is refused only if it fails beside each of so many draws of the other parameters.
constexpr int companions = 24;

bool takes_keys(std::string_view option) {
  return option == "config_overrides" || option == "lr_scheduler_kwargs" || option == "optim_args";
}

// They set up the process, or say where the sweep is.
bool belongs_to_the_sweep(const TrainFlagNames& names, const std::string& option) {
  std::vector<std::string> fixed = names.secrets();
  fixed.insert(fixed.end(),
               {"output_dir", "overwrite_output_dir", "resume_from_checkpoint", "do_train",
                "device", "use_cpu", "tf32", "threads", "max_time", "stop_margin", "stall_timeout",
                "run_name", "logging_dir", "log_file", "world_size", "gpu_ranks"});
  return std::ranges::any_of(fixed, [&](auto& name) { return names.option_named(name) == option; });
}

std::string word_of(const Json& value) {
  if (value.is_null()) return "None";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// Every choice, or the ends of a range. An unbounded one may have tails that are not valid.
std::vector<double> quantiles_to_try(const SweepParameter& parameter) {
  using enum SweepParameter::Shape;
  if (parameter.shape == normal || parameter.shape == log_normal) return {0.5};
  if (parameter.shape != choice) return {1e-7, 0.5, 1 - 1e-7};
  std::vector<double> quantiles;
  const size_t count = parameter.values.size();
  for (size_t i = 0; i < count; i += 1 + (count / 100)) {
    quantiles.push_back(parameter.quantile_of(i));
  }
  quantiles.push_back(parameter.quantile_of(count - 1));
  return quantiles;
}

// A note is about one flag, or ends with a list of them.
std::string note_of_no_effect(const TrainOptions& options, const std::string& flag) {
  for (const std::string& note : options.notes) {
    if (note.starts_with(flag + " has no effect")) return note;
    if (note.starts_with("no effect here") &&
        (note + ",").find(flag.substr(1) + ",", note.rfind(": ")) != std::string::npos) {
      return "it has " + note.substr(0, note.rfind(": "));
    }
  }
  return "";
}

}  // namespace

TrialFlags::TrialFlags(const SweepFile& file, const SweepOptions& options)
    : file_(file),
      ranks_(options.ranks_per_trial),
      fixed_words_(options.train_arguments),
      names_(fixed_words_) {
  find_targets();
  for (const auto& [name, target] : targets_) {
    if (target.option == "config_overrides" && !target.key.empty()) continue;
    std::vector<std::string> rest = names_.without(fixed_words_, {target.option});
    if (rest.size() == fixed_words_.size()) continue;
    notes_.push_back(fmt::format("the sweep's {} overrides --{}", name, target.option));
    fixed_words_ = std::move(rest);
  }
  if (names_.without(fixed_words_, {"do_train"}).size() == fixed_words_.size()) {
    fixed_words_.emplace_back("--do_train");
  }
  try_values();
  if (!example_.do_train) throw InputError("--do_train is off, and a sweep's trials must train");
  if (example_.opennmt && !example_.opennmt->log_file.empty()) {
    notes_.emplace_back("-log_file has no effect here: each trial has its own log");
  }
  if (example_.output.resume_from_checkpoint.empty()) return;
  if (example_.opennmt && !example_.opennmt->train_from.empty()) {
    throw InputError(
        "-train_from would go on with that run, and a trial is a run of its own; add -reset_optim "
        "all, or states");
  }
  throw InputError(
      "--resume_from_checkpoint: a sweep resumes by itself, and trials start from "
      "--model_name_or_path");
}

void TrialFlags::find_targets() {
  std::vector<std::string> strangers;
  for (const SweepParameter& parameter : file_.parameters) {
    const std::string& name = parameter.name;
    const size_t dot = name.find('.');
    const std::optional<std::string> option = names_.option_named(name.substr(0, dot));
    if (!option || (dot != std::string::npos && !takes_keys(*option))) {
      const std::string hint = names_.hint_on(name);
      strangers.push_back(name_without_value(name) + (hint.empty() ? "" : " (" + hint + ")"));
      continue;
    }
    const Target target{*option, names_.flag_for(name.substr(0, dot)),
                        dot == std::string::npos ? "" : name.substr(dot + 1)};
    for (const auto& [other, taken] : targets_) {
      if (taken.option != *option || (!taken.key.empty() && !target.key.empty())) continue;
      throw InputError("{}: the parameters {} and {} both set --{}", file_.path, other, name,
                       *option);
    }
    if (belongs_to_the_sweep(names_, *option)) {
      throw InputError("{}: {} is the same for the whole sweep; give it on the command line",
                       file_.path, name);
    }
    targets_[name] = target;
  }
  if (strangers.empty()) return;
  throw InputError(
      "{}: these parameters are not flags of `lockstep train`: {}. Rename or remove them; a key of "
      "the model's config.json, such as its dropout, is written config_overrides.KEY",
      file_.path, join(strangers));
}

void TrialFlags::try_values() {
  const std::vector<SweepParameter>& parameters = file_.parameters;
  std::set<std::string> effective;
  std::optional<std::vector<std::string>> common_notes;
  const auto why_no_effect = [&](const Target& target) {
    const std::string note = note_of_no_effect(example_, "--" + target.option);
    return note.empty() ? note_of_no_effect(example_, target.flag) : note;
  };
  // The first valid trial in which this parameter has this quantile.
  const auto valid_trial = [&](size_t index, double quantile) {
    for (int draw = 0;; ++draw) {
      SweepPoint point = random_point(parameters.size(), RandomKey(index).child(draw));
      point[index] = quantile;
      try {
        return parse(words_of(values_at(parameters, point)));
      } catch (const InputError&) {
        if (draw == companions) throw;
      }
    }
  };
  for (size_t index = 0; index < parameters.size(); ++index) {
    for (const double quantile : quantiles_to_try(parameters[index])) {
      try {
        example_ = valid_trial(index, quantile);
      } catch (const InputError& error) {
        if (!is_fault_of_a_parameter(error.what())) throw;
        throw InputError("{}: {}", file_.path, error.what());
      }
      if (!common_notes) common_notes = example_.notes;
      std::erase_if(*common_notes, [&](const std::string& note) {
        return std::ranges::count(example_.notes, note) == 0;
      });
      for (const auto& [name, target] : targets_) {
        if (why_no_effect(target).empty()) effective.insert(name);
      }
    }
  }
  for (const SweepParameter& parameter : parameters) {
    if (parameter.is_constant() || effective.contains(parameter.name)) continue;
    throw InputError("{}: {} would change nothing, since {}", file_.path, parameter.name,
                     why_no_effect(targets_.at(parameter.name)));
  }
  if (common_notes) notes_.insert(notes_.end(), common_notes->begin(), common_notes->end());
}

bool TrialFlags::is_fault_of_a_parameter(std::string_view message) const {
  try {
    parse(fixed_words_);
  } catch (const InputError& error) {
    if (message == error.what()) return false;
  }
  return std::ranges::any_of(targets_, [&](const auto& entry) {
    return message.find(entry.second.flag.substr(1)) != std::string_view::npos;
  });
}

void TrialFlags::require_effect_in(const std::string& task) const {
  for (const SweepParameter& parameter : file_.parameters) {
    const std::string flag = "--" + targets_.at(parameter.name).option;
    std::vector<std::string> readers;
    for (const auto& [reader, flags] : example_.flags_by_task) {
      if (std::ranges::count(flags, flag) > 0) readers.push_back(reader);
    }
    if (parameter.is_constant() || readers.empty() || std::ranges::count(readers, task) > 0) {
      continue;
    }
    throw InputError("{}: {} would change nothing: it is for {}, and this task is {}", file_.path,
                     parameter.name, join(readers), task);
  }
}

std::string TrialFlags::fault_of(const JsonValues& values) const {
  try {
    parse(words_of(values));
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

TrainOptions TrialFlags::options_of(const JsonValues& values, const std::string& trial_name) const {
  const OutputOptions& sweep = example_.output;
  std::vector<std::string> words = words_of(values);
  if (example_.opennmt) words.emplace_back("--log_file=");
  words.push_back(output_word(fs::path(sweep.output_dir) / trial_name));
  words.push_back("--run_name=" + (sweep.run_name.empty() ? "" : sweep.run_name + "-") +
                  trial_name);
  TrainOptions options = parse(words);
  ReportOptions& report = options.report;
  report.parameters = values;
  if (!file_.project.empty()) report.project = file_.project;
  if (!report.logging_dir.empty()) report.logging_dir = fs::path(report.logging_dir) / trial_name;
  options.stop.folder = sweep.output_dir;
  return options;
}

std::string TrialFlags::command_of(const JsonValues& values, const fs::path& output_dir) const {
  std::vector<std::string> left_out = names_.secrets();
  left_out.insert(left_out.end(), {"output_dir", "overwrite_output_dir"});
  std::vector<std::string> words = names_.without(words_of(values), left_out);
  words.push_back(output_word(output_dir));
  std::string command = ranks_ > 1 ? fmt::format("mpirun -np {} ", ranks_) : "";
  command += shell_word(program_invocation_name) + " train";
  for (const std::string& word : words) command += " " + shell_word(word);
  return command;
}

std::vector<std::string> TrialFlags::words_of(const JsonValues& values) const {
  std::vector<std::string> words = fixed_words_;
  std::map<std::string, Json> keyed;
  for (const auto& [name, text] : values) {
    const Target& target = targets_.at(name);
    if (target.key.empty()) {
      words.push_back(target.flag + "=" + word_of(Json::parse(text)));
    } else {
      keyed[target.option][target.key] = Json::parse(text);
    }
  }
  const Json overrides = keyed["config_overrides"];
  keyed.erase("config_overrides");
  for (const auto& [option, keys] : keyed) words.push_back("--" + option + "=" + keys.dump());
  if (overrides.is_null()) return words;

  // These add to the overrides that the flags give.
  std::string pairs = parse(words).model.config_overrides;
  for (const auto& member : overrides.items()) {
    const Json& value = member.value();
    if (!pairs.empty() && !pairs.ends_with(',')) pairs += ',';
    pairs += member.key() + "=" + (value.is_null() ? "null" : word_of(value));
  }
  words = names_.without(words, {"config_overrides"});
  words.push_back("--config_overrides=" + pairs);
  return words;
}

std::string TrialFlags::output_word(const fs::path& folder) const {
  return (example_.opennmt ? "--save_model=" : "--output_dir=") + folder.string();
}

TrainOptions TrialFlags::parse(const std::vector<std::string>& words) const {
  return parse_train_options(words, ranks_);
}

}  // namespace lockstep
