// The flags of trackers: their part of the table, and what follows from them.
#pragma once

#include "draft.hpp"

namespace lockstep {

void add_report_options(OptionTable& table, TrainOptions& options);
// Last, since it records the values that all options have come to.
void settle_reports(const OptionTable& table, Draft& draft);

}  // namespace lockstep
