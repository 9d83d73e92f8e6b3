// The request to stop that this process has had.
#pragma once

#include <string_view>

namespace lockstep {

// "SIGTERM", for a message. Only if stop_is_requested().
std::string_view stop_request_name();

}  // namespace lockstep
