// Picks the command and turns an error that reaches the top into a message and an exit code.
#include <fmt/core.h>

#include <array>
#include <string_view>

#include "commands.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

struct Command {
  std::string_view name;
  std::string_view purpose;
  int (*run)(const Arguments&);
};

constexpr std::array commands{
    Command{"train", "fine-tune, evaluate or predict, with Trainer's flags", train_command},
    Command{"sweep", "run the trials of a W&B sweep file, side by side", sweep_command},
    Command{"plan", "say what train would need: steps, memory, traffic and disk", plan_command},
    Command{"download", "fetch a run's model and data set, for offline nodes", download_command},
    Command{"generate", "continue prompts with a language model", generate_command},
    Command{"tokenize", "run a tokenizer over a file or a text", tokenize_command},
    Command{"inspect", "explain and verify a checkpoint or an output folder", inspect_command},
    Command{"export", "write a checkpoint as safetensors, or merge an adapter", export_command},
    Command{"prune", "free disk by dropping old optimizer state", prune_command},
    Command{"doctor", "check a launch: ranks, cores, GPUs, network and disk", doctor_command},
};

void print_usage(std::FILE* out) {
  fmt::print(out, "usage: [mpirun -np N] lockstep COMMAND [FLAGS]\n\n");
  for (const Command& command : commands) {
    fmt::print(out, "  {:<10}{}\n", command.name, command.purpose);
  }
  fmt::print(out, "\n'lockstep COMMAND --help' lists a command's flags.\n");
}

int run_command(const std::string& name, const Arguments& arguments) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == name) return command.run(arguments);
    names.emplace_back(command.name);
  }
  if (name.starts_with('-')) {
    throw InputError(
        "flags come after a command, as in 'lockstep train FLAGS'; the commands are {}",
        join(names));
  }
  throw InputError("unknown command '{}'; the commands are {}", name_without_value(name),
                   join(names));
}

int dispatch(const Arguments& words) {
  if (words.empty()) {
    print_usage(stderr);
    return exit_bad_input;
  }
  const std::string& name = words.front();
  if (name == "help" && words.size() > 1) return run_command(words[1], {"--help"});
  if (name == "--help" || name == "-h" || name == "help") {
    print_usage(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("lockstep {}\n", LOCKSTEP_VERSION);
    return 0;
  }
  if (name == "--for-launcher") return answer_launcher({words.begin() + 1, words.end()});
  return run_command(name, {words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  try {
    return lockstep::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    lockstep::print_error(error.what());
    return lockstep::exit_code_of(error);
  }
}
