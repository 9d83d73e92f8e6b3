// lockstep download
#include <algorithm>

#include "commands.hpp"
#include "lockstep/train/named_inputs.hpp"

namespace lockstep {

int download_command(const Arguments& arguments) {
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    fmt::print(
        "usage: lockstep download [--model_name_or_path NAME] [--dataset_name NAME] [FLAGS]\n\n"
        "Fetches into the Hugging Face cache the model, tokenizer and data set that 'lockstep "
        "train'\n"
        "would need with the same flags, so that it can run on nodes that are offline. Without\n"
        "--do_train, --do_eval or --do_predict, it fetches the train, validation and test splits.\n"
        "Run it without mpirun. 'lockstep train --help' lists the flags.\n");
    return 0;
  }
  Log log(stdout);
  download_inputs(parse_download_options(arguments), log);
  return 0;
}

}  // namespace lockstep
