// A command line, a word a line, and then the file that it may name as a.json or a.yaml.
#include <algorithm>
#include <vector>

#include "harness.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/config/generate_options.hpp"
#include "lockstep/config/sweep_options.hpp"
#include "lockstep/config/train_options.hpp"
#include "lockstep/config/typed_yaml.hpp"

namespace lockstep {

void fuzzing::read_input(std::string_view input) {
  // So that no path leads out of the fuzzer's folder.
  std::string confined(input);
  std::ranges::replace(confined, '/', '_');
  std::string_view file = confined;
  std::string_view line = take_part(file, "\n====\n");
  const std::string_view command = take_part(line, "\n");
  std::vector<std::string> words;
  while (!line.empty()) words.emplace_back(std::string(take_part(line, "\n")).c_str());
  write_input("a.json", file);
  write_input("a.yaml", file);
  if (command == "generate") {
    parse_generate_options(words);
  } else if (command == "plan") {
    parse_plan_options(words);
  } else if (command == "sweep") {
    read_typed_yaml(parse_sweep_options(words, 4).file);
  } else {
    parse_train_options(words, 2);
  }
}

}  // namespace lockstep
