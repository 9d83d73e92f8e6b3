// The signals that go to the watchdog.
#pragma once

#include "lockstep/comm/watchdog.hpp"

namespace lockstep {

// From now on, SIGUSR2 shows the ranks' states. SIGCONT, which is the first that mpirun sends the
// others when it has lost a rank, shows that one's last report. Null ends both.
void route_signals_to(Watchdog* watchdog);

// A fatal signal names the rank and shows the others, then goes to the handler that it had before.
// So call this after MPI has set its own, which prints the stack.
void report_fatal_signals();

}  // namespace lockstep
