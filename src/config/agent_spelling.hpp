// Flags as `wandb agent` writes them: a sweep file's names, and values as Python prints them.
#pragma once

#include "lockstep/config/train_options.hpp"
#include "option_table.hpp"

namespace lockstep {

// The option that sweep files mean by a name such as `epochs`; otherwise the name itself. These
// names are never abbreviated, and so take no prefix from an option.
std::string option_meant_by(const std::string& name);

// Rewrites a value such as ['q', 'v'] or {'min_lr': 1e-06} in the form that the option reads.
void respell_python_value(const Option& option, Setting& setting);

// An agent runs one command again and again, with no shell. So this expands $WANDB_RUN_ID in
// --output_dir. The agent's own ${envvar:WANDB_RUN_ID} is expanded before it has set that.
void settle_agent(TrainOptions& options);

}  // namespace lockstep
