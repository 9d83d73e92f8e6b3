// lockstep --for-launcher RANKS COMMAND FLAGS
// Prints what lockstep-launch must know of a command, so that only one program reads flags.
#include <cmath>

#include "commands.hpp"
#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/sweep/trial_flags.hpp"

namespace lockstep {
namespace {

TrainOptions options_of_a_trial(const Arguments& arguments, int ranks) {
  const SweepOptions options = parse_sweep_options(arguments, ranks);
  const SweepFile file = read_sweep_file(options.file);
  return TrialFlags(file, options).example();
}

}  // namespace

int answer_launcher(const Arguments& arguments) {
  const int64_t ranks = arguments.size() < 2 ? 0 : parse_natural(arguments[0]).value_or(0);
  if (ranks < 1 || ranks > INT32_MAX || (arguments[1] != "train" && arguments[1] != "sweep")) {
    throw InputError("--for-launcher needs a count of ranks, and then train or sweep");
  }
  const auto read = arguments[1] == "sweep" ? options_of_a_trial : parse_train_options;
  const TrainOptions options =
      read({arguments.begin() + 2, arguments.end()}, static_cast<int>(ranks));
  fmt::print("{:.0f} {} {} {}\n", std::ceil(options.stall_timeout), options.device.threads,
             options.batches.gradient_accumulation_steps, options.output.output_dir);
  return 0;
}

}  // namespace lockstep
