#include "images.hpp"

#include <fstream>

#include "lockstep/base/hash.hpp"
#include "lockstep/base/random.hpp"

namespace lockstep::testing {
namespace {

std::string noisy_bmp(RandomKey tint, RandomKey noise) {
  constexpr uint32_t width = 20;  // So that rows need no padding.
  constexpr uint32_t height = 14;
  constexpr uint32_t values = width * height * 3;
  constexpr uint32_t one_plane_of_24_bits = (24 << 16) | 1;
  std::string bytes = "BM";
  for (const uint32_t field : {54 + values, 0U, 54U, 40U, width, height, one_plane_of_24_bits}) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(field >> shift);
  }
  bytes.resize(54);
  for (uint32_t i = 0; i < values; ++i) {
    bytes += static_cast<char>((tint.bits(i % 3) % 128) + (noise.bits(i) % 128));
  }
  return bytes;
}

}  // namespace

void write_image_folder(const std::filesystem::path& folder,
                        const std::vector<std::string>& classes, int each, int seed) {
  for (const std::string& name : classes) {
    std::filesystem::create_directories(folder / name);
    const RandomKey tint(hash_bytes(name));
    for (int number = 0; number < each; ++number) {
      std::ofstream(folder / name / (std::to_string(number) + ".bmp"), std::ios::binary)
          << noisy_bmp(tint, tint.child(seed).child(number));
    }
  }
}

}  // namespace lockstep::testing
