// Named places at which tests make a rank fail.
#pragma once

namespace lockstep {

// Does nothing. The tests link a second program, in which tests/faults/injector.cpp defines it.
void fault_point(const char* name);

}  // namespace lockstep
