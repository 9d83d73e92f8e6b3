// The two flags that `plan` adds to train's.
#include "command_line.hpp"
#include "opennmt_flags.hpp"

namespace lockstep {

PlanOptions parse_plan_options(std::vector<std::string> arguments) {
  PlanOptions options{.json = std::erase(arguments, "--json") > 0};
  if (const auto ranks = take_integer_flag(arguments, "ranks", batch_bounds)) {
    options.ranks = static_cast<int>(*ranks);
  } else if (are_opennmt_flags(arguments)) {
    options.ranks = opennmt_world_size(arguments);
  }
  Draft draft{.is_plan = true};
  options.run = read_train_options(draft, arguments, options.ranks);
  return options;
}

}  // namespace lockstep
