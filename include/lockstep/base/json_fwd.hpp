// The name of the JSON type, for headers that need not see inside it.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace lockstep {

// Keeps keys in the order given. Looking a key up is linear: read large objects by iterating.
using Json = nlohmann::ordered_json;

}  // namespace lockstep
