#include "lockstep/config/sweep_options.hpp"

#include "command_line.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {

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

}  // namespace lockstep
