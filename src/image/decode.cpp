#include "lockstep/image/decode.hpp"

#include "formats.hpp"

namespace lockstep {
namespace {

using namespace std::string_view_literals;
using Decoder = DecodedImage (*)(std::string_view);

// Text may begin with "BM" too, so the size of the header that follows must be a likely one.
bool begins_as_bmp(std::string_view bytes) {
  return bytes.starts_with("BM") && bytes.size() >= image_signature_bytes &&
         number_in(bytes.substr(14, 4)) <= 124;
}

Decoder decoder_for(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return decode_jpeg;
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return decode_png;
  if (bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") {
    return decode_webp;
  }
  for (const std::string_view signature : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(signature)) return decode_tiff;
  }
  return begins_as_bmp(bytes) ? decode_bmp : nullptr;
}

}  // namespace

bool begins_as_image(std::string_view bytes) { return decoder_for(bytes) != nullptr; }

DecodedImage decode_image(std::string_view bytes) {
  if (const Decoder decode = decoder_for(bytes)) return decode(bytes);
  if (bytes.empty()) throw InputError("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError("this is a Git LFS pointer, not the image; run 'git lfs pull'");
  }
  throw InputError("its contents are not {}", image_formats);
}

int exif_orientation(std::string_view exif) {
  constexpr uint32_t orientation_tag = 0x0112;
  constexpr uint32_t long_type = 4;
  constexpr size_t entry_bytes = 12;
  if (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  if (exif.size() < 8) return 0;
  const auto number = [&](size_t at, size_t size) {
    return number_in(exif.substr(at, size), exif.starts_with("MM"));
  };
  size_t at = number(4, 4);
  if (at + 2 > exif.size()) return 0;
  uint32_t entries = number(at, 2);
  for (at += 2; entries > 0 && at + entry_bytes <= exif.size(); --entries, at += entry_bytes) {
    if (number(at, 2) != orientation_tag) continue;
    return static_cast<int>(number(at + 8, number(at + 2, 2) == long_type ? 4 : 2));
  }
  return 0;
}

}  // namespace lockstep
