// A .wandb file is a LevelDB log after a header of its own: blocks, and records cut to fit them.
#include <zlib.h>

#include <algorithm>

#include "trackers.hpp"
#include "wandb_records.hpp"

namespace lockstep {
namespace {

constexpr std::string_view file_header{":W&B\xE1\xBE\0", 7};
constexpr size_t block_bytes = 32768;
constexpr size_t fragment_header_bytes = 7;

enum class Fragment : char { whole = 1, first, middle, last };

void append_fragment(Fragment kind, std::string_view data, std::string& bytes) {
  const std::string checked = static_cast<char>(kind) + std::string(data);
  // Plain CRC-32, where LevelDB has a masked CRC-32C.
  append_little_endian<uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(checked.data()), checked.size()), bytes);
  append_little_endian<uint16_t>(data.size(), bytes);
  bytes += checked;
}

}  // namespace

std::string framed_for_wandb(const WandbRecords& records, int64_t file_size) {
  std::string bytes(file_size == 0 ? file_header : "");
  const auto left_in_block = [&] {
    return block_bytes - ((file_size + bytes.size()) % block_bytes);
  };
  for (std::string_view rest : records) {
    for (bool is_first = true; is_first || !rest.empty(); is_first = false) {
      if (left_in_block() < fragment_header_bytes) bytes.append(left_in_block(), '\0');
      const std::string_view data = rest.substr(0, left_in_block() - fragment_header_bytes);
      rest.remove_prefix(data.size());
      if (is_first) {
        append_fragment(rest.empty() ? Fragment::whole : Fragment::first, data, bytes);
      } else {
        append_fragment(rest.empty() ? Fragment::last : Fragment::middle, data, bytes);
      }
    }
  }
  return bytes;
}

}  // namespace lockstep
