// The decoders, one source file each, and what they share.
#pragma once

#include "lockstep/base/error.hpp"
#include "lockstep/image/decode.hpp"

namespace lockstep {

// Each is given a file that begins with its format's signature.
DecodedImage decode_bmp(std::string_view bytes);
DecodedImage decode_jpeg(std::string_view bytes);
DecodedImage decode_png(std::string_view bytes);
DecodedImage decode_tiff(std::string_view bytes);
DecodedImage decode_webp(std::string_view bytes);

inline constexpr const char* cut_short = "the file ends too soon";

[[noreturn]] inline void refuse_image(std::string_view format, std::string_view cause) {
  throw InputError("this {} image cannot be decoded: {}", format, cause);
}

// The orientation in EXIF data, with or without its "Exif" prefix. It is 0 if there is none, or if
// the data is damaged: cameras write much that is, and the pixels are still good.
int exif_orientation(std::string_view exif);

// An unsigned number of up to 4 bytes, which must all be there.
inline uint32_t number_in(std::string_view bytes, bool big_endian = false) {
  uint32_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number = (number << 8) | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

}  // namespace lockstep
