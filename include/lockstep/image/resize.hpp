// Resizing that gives the same bytes as Pillow's.
#pragma once

#include "lockstep/image/image.hpp"

namespace lockstep {

// By Pillow's numbers, which preprocessor_config.json uses.
enum class Resampling : uint8_t { nearest, lanczos, bilinear, bicubic, box, hamming };

Image resized(Image image, ImageSize size, Resampling filter);

}  // namespace lockstep
