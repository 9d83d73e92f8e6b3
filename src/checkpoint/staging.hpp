// Hidden names for what is being written, replaced or removed, and the moves between them.
#pragma once

#include <functional>

#include "lockstep/checkpoint/folders.hpp"
#include "lockstep/comm/communicator.hpp"

namespace lockstep {

// Whether a job that was killed may have left this behind.
bool is_staging(const fs::path& path);

// Collective. `write` gets a hidden, unused name beside `target`, and has to rename it at its end.
// If it throws an AgreedError, what it wrote is removed before any rank goes on.
void with_staging(const Communicator& ranks, const fs::path& target,
                  const std::function<void(const fs::path&)>& write);

// Collective. Removes what was written for `target`, and throws `error` under that name.
[[noreturn]] void discard_staging(const Communicator& ranks, const fs::path& target,
                                  const AgreedError& error);

// Renames `staged` to `target`. A folder that is there goes to `keep_as`, or is deleted if that is
// empty. Wherever this is interrupted, the old folder or the new one can be recovered.
void publish_folder(const fs::path& staged, const fs::path& target, const fs::path& keep_as);

// Hides the folder, then deletes it.
void discard_folder(const fs::path& folder);

}  // namespace lockstep
