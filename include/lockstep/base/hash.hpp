// A fast hash that is the same on every machine and in every release.
#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);

}  // namespace lockstep
