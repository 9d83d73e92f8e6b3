// The two flags that `plan` adds to train's.
#include "command_line.hpp"
#include "draft.hpp"

namespace lockstep {

PlanOptions parse_plan_options(std::vector<std::string> arguments) {
  PlanOptions options{.json = std::erase(arguments, "--json") > 0};
  options.ranks = static_cast<int>(take_integer_flag(arguments, "ranks", batch_bounds).value_or(1));
  Draft draft{.is_plan = true};
  options.run = read_train_options(draft, arguments, options.ranks);
  return options;
}

}  // namespace lockstep
