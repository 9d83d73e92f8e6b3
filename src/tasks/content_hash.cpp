#include "content_hash.hpp"

#include <vector>

#include "lockstep/base/hash.hpp"
#include "lockstep/base/range.hpp"
#include "parallel_for.hpp"

namespace lockstep {

// It reads and does not map: a file that shrinks meanwhile is then an error, and not a signal.
uint64_t hash_contents(const File& file, int64_t bytes) {
  constexpr int64_t stretch = 16 << 20;
  constexpr int64_t piece = 256 << 10;  // It stays in the processor's cache.
  std::vector<uint64_t> hashes(ceil_div(bytes, stretch));
  const auto hash_stretch = [&](int64_t index) {
    const int64_t end = std::min(bytes, (index + 1) * stretch);
    std::string buffer;
    for (int64_t at = index * stretch; at < end; at += piece) {
      buffer.resize(std::min(piece, end - at));
      file.read_at(at, buffer.data(), buffer.size());
      hashes[index] = hash_bytes(buffer, hashes[index]);
    }
  };
  for_each_in_parallel(std::ssize(hashes), hash_stretch, 1);
  return hash_bytes(
      {reinterpret_cast<const char*>(hashes.data()), hashes.size() * sizeof(uint64_t)}, bytes);
}

}  // namespace lockstep
