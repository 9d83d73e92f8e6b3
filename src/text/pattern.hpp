// The patterns that Replace and Split look for: a literal string or a regular expression.
#pragma once

#include <functional>
#include <vector>

#include "aligned_text.hpp"
#include "spec.hpp"

namespace lockstep::text {

// Appends the matches in a text, from left to right and without overlap.
using Pattern = std::function<void(TextView, std::vector<Extent>&)>;

// `spec` is {"String": ...} or {"Regex": ...}.
Pattern make_pattern(const Spec& spec);

}  // namespace lockstep::text
