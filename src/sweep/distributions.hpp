// The `parameters` of a sweep file.
#pragma once

#include "lockstep/sweep/parameter.hpp"
#include "section.hpp"

namespace lockstep {

// By name. For a grid, every one becomes a choice.
std::vector<SweepParameter> read_parameters(const SweepSection& parameters, bool for_grid);

}  // namespace lockstep
