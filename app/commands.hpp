// The commands of the binary. Each takes the words after its name and returns the exit code.
#pragma once

#include <string>
#include <vector>

namespace lockstep {

using Arguments = std::vector<std::string>;

int train_command(const Arguments& arguments);
int sweep_command(const Arguments& arguments);
int generate_command(const Arguments& arguments);
int plan_command(const Arguments& arguments);
int download_command(const Arguments& arguments);
int tokenize_command(const Arguments& arguments);
int inspect_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int prune_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);

// Not a command, and only for the lockstep-launch of the same version.
int answer_launcher(const Arguments& arguments);

}  // namespace lockstep
