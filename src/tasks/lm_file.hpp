// A language model's data file, which holds running text or rows with answers.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lockstep/base/log.hpp"
#include "lockstep/data/records.hpp"
#include "lockstep/tasks/options.hpp"

namespace lockstep {

// Only one of the two is called for a file, and that at least once.
struct LmVisitor {
  std::function<void(std::string_view)> text;
  Record::Visitor answered;
};

// Returns what one visit was of: "line" in plain text, and otherwise "row".
std::string_view visit_lm_file(const fs::path& path, const CausalLmOptions& options,
                               const LmVisitor& visit, Log& log);

}  // namespace lockstep
