// Which file holds a split, and how much of it to use.
#pragma once

#include <optional>
#include <string>

#include "lockstep/tasks/task.hpp"

namespace lockstep {

struct SplitSource {
  std::string file;
  std::optional<int64_t> max_samples;
};

// Refuses a split that has no file, and a limit below 1.
SplitSource source_of(Split split, const TaskOptions& options);

}  // namespace lockstep
