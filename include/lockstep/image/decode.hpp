// Decodes JPEG, PNG, WebP, BMP and TIFF from memory, to what Pillow's convert("RGB") gives.
#pragma once

#include <string>
#include <string_view>

#include "lockstep/image/image.hpp"

namespace lockstep {

inline constexpr std::string_view image_formats = "JPEG, PNG, WebP, BMP or TIFF";

// Whether a file that begins so is in one of those formats. It looks at no more than this.
inline constexpr size_t image_signature_bytes = 18;
bool begins_as_image(std::string_view bytes);

struct DecodedImage {
  Image image;               // Upright, and without its alpha channel. Of several, the first.
  bool had_16_bits = false;  // Of which the high 8 are kept.
  std::string flaw;          // Damage that the decoder could go on from, as Pillow does.
};

// The contents decide the format. An InputError gives the cause, and the caller knows the file.
DecodedImage decode_image(std::string_view bytes);

}  // namespace lockstep
