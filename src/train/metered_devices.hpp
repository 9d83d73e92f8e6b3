// A launcher and collectives that pass their work on, and note its cost.
#pragma once

#include "lockstep/comm/collectives.hpp"
#include "lockstep/kernels/launcher.hpp"
#include "op_times.hpp"

namespace lockstep {

// Each argument must outlive the result. While ops are timed, the host waits for each of them.
std::unique_ptr<Launcher> metered(Launcher& launcher, OpTimes& times);
// Timing adds a collective, so all of `ranks` must time alike.
std::unique_ptr<Collectives> metered(Collectives& collectives, const Communicator& ranks,
                                     OpTimes& times);

}  // namespace lockstep
