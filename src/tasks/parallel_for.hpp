// A loop over the rank's threads whose body may throw.
#pragma once

#include <cstdint>
#include <functional>

namespace lockstep {

// Throws what the lowest failing index threw, so the message does not depend on the threads.
// `threads` above 0 takes the place of the rank's own number, up to the cores that it may run on.
void for_each_in_parallel(int64_t count, const std::function<void(int64_t)>& body, int chunk = 16,
                          int64_t threads = 0);

}  // namespace lockstep
