// YAML whose scalars have the types that Python would give them.
#pragma once

#include <optional>
#include <string>

#include "lockstep/base/json_fwd.hpp"

namespace lockstep {

// One document of at most 1 MiB, 100,000 values and 16 levels. JSON is YAML too. 1e-5 is a number,
// as W&B reads it; yes and no stay text, so that `no` can be a strategy.
Json read_typed_yaml(const std::string& path);

// A list or a dictionary as Python prints it, such as {'min_lr': 1e-06}, or as JSON.
std::optional<Json> parse_python_literal(const std::string& text);

}  // namespace lockstep
