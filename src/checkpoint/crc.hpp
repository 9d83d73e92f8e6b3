// CRC-32 as zlib computes it. Those of adjacent pieces combine, so it suits any split over ranks.
#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

// The checksum of the bytes behind `before`, followed by `bytes`.
uint32_t crc_of(std::string_view bytes, uint32_t before = 0);

uint32_t combine_crcs(uint32_t first, uint32_t second, int64_t second_bytes);

}  // namespace lockstep
