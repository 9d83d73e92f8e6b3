// Finds out whether a person is watching a rank's output.
#pragma once

namespace lockstep {

// False if the rank was started by an MPI launcher whose own standard output is not a terminal.
bool launcher_output_is_terminal();

}  // namespace lockstep
