// Ends a job whose ranks cannot end it together.
#pragma once

#include <functional>
#include <string_view>

namespace lockstep {

// Prints the message unless it is empty, calls `before_abort` if there is one, aborts MPI if it
// runs, and exits. Each stage has a deadline, after which the next one follows.
[[noreturn]] void end_job(std::string_view message, int exit_code,
                          const std::function<void()>& before_abort, bool mpi_runs);

// As print_error(), but without the locks of stdio, which a frozen thread may hold.
void print_past_stdio(std::string_view message);

}  // namespace lockstep
