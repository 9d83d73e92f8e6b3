// Compiled alone, and with nothing else in it: the program with faults is linked without it.
#include "lockstep/base/fault_point.hpp"

namespace lockstep {

void fault_point(const char* /*name*/) {}

}  // namespace lockstep
