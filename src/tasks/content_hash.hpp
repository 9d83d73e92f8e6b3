// Hashes a file of any size on the rank's threads, in little memory.
#pragma once

#include "lockstep/base/files.hpp"

namespace lockstep {

// Of the first `bytes`.
uint64_t hash_contents(const File& file, int64_t bytes);

}  // namespace lockstep
