// The request to stop that this process has had, and how long it has run.
#pragma once

#include <string_view>

namespace lockstep {

// Since catch_stop_signals(), or else the first call.
double seconds_since_start();

// "SIGTERM", for a message. Only if stop_is_requested().
std::string_view stop_request_name();

}  // namespace lockstep
