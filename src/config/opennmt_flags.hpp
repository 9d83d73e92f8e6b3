// Where OpenNMT's flags enter `train`, `plan` and `generate`.
#pragma once

#include "draft.hpp"
#include "lockstep/config/generate_options.hpp"

namespace lockstep {

bool are_opennmt_flags(const std::vector<std::string>& arguments);
// The ranks that they ask for with -world_size, or 1.
int opennmt_world_size(const std::vector<std::string>& arguments);
// Those of `train`, only for their names.
OptionTable opennmt_train_table();
// Fills in the draft as Trainer's flags would have, and gives the table that it used.
OptionTable read_opennmt_flags(Draft& draft, const std::vector<std::string>& arguments, int ranks);

// If the arguments are OpenNMT's, this reads them into `options` and gives what is left for
// `table`, which is generate's own.
std::optional<Given> read_translate_flags(const std::vector<std::string>& arguments,
                                          const OptionTable& table, GenerateOptions& options,
                                          std::vector<std::string>& notes);
// Those flags, only to be listed.
OptionTable translate_table();

}  // namespace lockstep
