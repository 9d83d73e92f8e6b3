// Loads the Arrow module, so that a run without such files pays nothing for Arrow's libraries.
#pragma once

#include "column_sink.hpp"
#include "lockstep/base/files.hpp"

namespace lockstep {

// Says how to add Arrow if this build has none; `file` is the one that needs it.
decltype(&lockstep_read_columns) load_column_reader(const fs::path& file);

}  // namespace lockstep
