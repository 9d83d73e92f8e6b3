// The faults of lockstep_injectable, which is the product with these files linked in.
#pragma once

#include <string_view>

namespace lockstep::injector {

// `fault` is "enospc" or "edquot", a hyphen, and "write", "fsync" or "close": from now on, that
// call fails on this rank's files. False if it is no such name.
bool break_disk(std::string_view fault);

}  // namespace lockstep::injector
