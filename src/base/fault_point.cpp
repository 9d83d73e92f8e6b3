// Nothing else may be defined here: the linker leaves this file out of the program with faults.
#include "lockstep/base/fault_point.hpp"

namespace lockstep {

void fault_point(const char* /*name*/) {}

}  // namespace lockstep
