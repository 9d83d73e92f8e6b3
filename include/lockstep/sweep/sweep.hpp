// One `lockstep sweep` command from start to end.
#pragma once

#include "lockstep/train/session.hpp"

namespace lockstep {

// Collective over the world; starts the session. `arguments` are the words after "sweep".
void run_sweep(Session& session, const std::vector<std::string>& arguments);

}  // namespace lockstep
