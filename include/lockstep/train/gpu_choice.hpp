// Checks that the ranks of a node were given a GPU each.
#pragma once

#include <span>
#include <string>

namespace lockstep {

// `identities` has the GPU that each rank of the node would use, or "" if it sees none. Throws an
// InputError with the corrected launch line.
void check_one_gpu_each(std::span<const std::string> identities);

}  // namespace lockstep
