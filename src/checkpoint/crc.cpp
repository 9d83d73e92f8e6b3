#include "crc.hpp"

#include <zlib.h>

namespace lockstep {

uint32_t crc_of(std::string_view bytes, uint32_t before) {
  if (bytes.empty()) return before;  // zlib takes a null pointer as a request to start again.
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

uint32_t combine_crcs(uint32_t first, uint32_t second, int64_t second_bytes) {
  return crc32_combine(first, second, second_bytes);
}

}  // namespace lockstep
