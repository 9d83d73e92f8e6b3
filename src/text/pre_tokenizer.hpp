// The second stage: cuts text into words, which no token may cross.
#pragma once

#include <functional>
#include <vector>

#include "aligned_text.hpp"
#include "spec.hpp"

namespace lockstep::text {

struct Words {
  Text text;
  std::vector<Extent> extents;  // None is empty.
};

using PreTokenizer = std::function<void(Words&)>;

// A null `spec` gives one that changes nothing.
PreTokenizer make_pre_tokenizer(const Spec& spec, const Overrides& overrides);

}  // namespace lockstep::text
