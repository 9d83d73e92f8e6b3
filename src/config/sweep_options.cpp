#include "lockstep/config/sweep_options.hpp"

#include <algorithm>

#include "agent_spelling.hpp"
#include "command_line.hpp"
#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// Null if `word` is not a flag of the table.
const Option* option_of_flag(const OptionTable& table, const std::string& word) {
  if (!word.starts_with("--")) return nullptr;
  try {
    std::vector<std::string> notes;
    const Given given = read_arguments({word.substr(0, word.find('=')) + "=1"}, table, notes);
    return &*std::ranges::find(table.options(), given.begin()->first, &Option::name);
  } catch (const InputError&) {
    return nullptr;
  }
}

}  // namespace

SweepOptions parse_sweep_options(std::vector<std::string> arguments, int ranks) {
  constexpr Bounds trial_bounds{.least = 1, .most = 1e9};
  SweepOptions options;
  options.count = take_integer_flag(arguments, "count", trial_bounds);
  options.keep_trials = take_integer_flag(arguments, "keep_trials", trial_bounds);
  options.search_seed = take_integer_flag(arguments, "search_seed", not_negative).value_or(0);
  options.ranks_per_trial =
      static_cast<int>(take_integer_flag(arguments, "ranks_per_trial", batch_bounds).value_or(1));
  if (ranks % options.ranks_per_trial != 0) {
    throw InputError("--ranks_per_trial {} does not divide the job's {}", options.ranks_per_trial,
                     counted(ranks, "rank"));
  }
  if (arguments.empty() || is_flag(arguments.front())) {
    throw InputError("the sweep file comes first: lockstep sweep SWEEP.yaml FLAGS");
  }
  options.file = expand_home(arguments.front());
  options.train_arguments.assign(arguments.begin() + 1, arguments.end());
  return options;
}

std::string sweep_help() {
  return R"(usage: [mpirun -np N] lockstep sweep SWEEP.yaml [FLAGS.yaml] [FLAGS]

Runs the trials of a W&B sweep file, with no network. Each is 'lockstep train FLAGS' with its own
values, in its own folder under --output_dir. The same command resumes a sweep.

  --count N             Trials in all. Random and Bayesian search need this or the file's run_cap.
  --ranks_per_trial K   N / K trials run side by side. Default: 1.
  --keep_trials N       Only the best N keep their checkpoints and model. Default: all.
  --search_seed N       Seeds the choice of trials. Default: 0.

'lockstep train --help' lists the other flags.
)";
}

std::optional<std::string> train_option_named(const std::string& name) {
  std::string wanted = name;
  std::ranges::replace(wanted, '-', '_');
  wanted = option_meant_by(wanted);
  Draft draft;
  const OptionTable table = train_table(draft);
  for (const Option& option : table.options()) {
    if (option.name == wanted || std::ranges::count(option.other_names, wanted) > 0) {
      return option.name;
    }
  }
  return std::nullopt;
}

std::string train_option_hint(const std::string& name) {
  Draft draft;
  const OptionTable table = train_table(draft);
  if (const std::string advice = table.advice_on(name); !advice.empty()) return "; " + advice;
  std::vector<std::string> names;
  for (const Option& option : table.options()) {
    if (option.standing == Standing::honoured) names.push_back(option.name);
  }
  return suggestion(name, names);
}

std::vector<std::string> without_train_options(const std::vector<std::string>& arguments,
                                               const std::set<std::string>& options) {
  Draft draft;
  const OptionTable table = train_table(draft);
  std::vector<std::string> kept;
  bool is_left_out = false;
  for (const std::string& word : arguments) {
    if (is_flag(word)) {
      const Option* option = option_of_flag(table, word);
      is_left_out = option != nullptr && options.contains(option->name);
    }
    if (!is_left_out) kept.push_back(word);
  }
  return kept;
}

std::set<std::string> secret_train_options() {
  Draft draft;
  const OptionTable table = train_table(draft);
  std::set<std::string> names;
  for (const Option& option : table.options()) {
    if (option.form == Form::secret) names.insert(option.name);
  }
  return names;
}

}  // namespace lockstep
