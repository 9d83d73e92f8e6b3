#include "lockstep/image/processor.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

ImageSize with_shortest_edge(ImageSize size, int64_t edge) {
  const int64_t shortest = std::min(size.width, size.height);
  return {size.width * edge / shortest, size.height * edge / shortest};
}

// Pillow's convert("L"): ITU-R 601 in 16 binary places.
uint8_t grey_of(const uint8_t* rgb) {
  return static_cast<uint8_t>(((rgb[0] * 19595) + (rgb[1] * 38470) + (rgb[2] * 7471) + 0x8000) >>
                              16);
}

}  // namespace

Image ImageProcessor::fit(Image image) const {
  const ImageSize size = shortest_edge ? with_shortest_edge(image.size(), *shortest_edge)
                                       : resize_to.value_or(image.size());
  image = resized(std::move(image), size, resampling);
  if (!centre_crop) return image;
  const auto [width, height] = *centre_crop;
  if (width > size.width || height > size.height) {
    throw InputError("it has {} x {} pixels, and {} crops it to {} x {} without resizing it",
                     size.width, size.height, image_processor_name, width, height);
  }
  return cropped(image, {(size.width - width) / 2, (size.height - height) / 2, *centre_crop});
}

void ImageProcessor::write_patches(const Image& image, int64_t channels, int64_t patch,
                                   std::span<float> out) const {
  const int64_t across = image.width() / patch;
  const int64_t patches = across * (image.height() / patch);
  if (std::ssize(out) != patches * channels * patch * patch) {
    throw std::logic_error("an image's patches do not fit the room for them");
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    std::array<float, 256> value_of{};
    for (int level = 0; level < std::ssize(value_of); ++level) {
      value_of[level] = (static_cast<float>(level * rescale) - mean[channel]) / deviation[channel];
    }
    for (int64_t index = 0; index < patches; ++index) {
      float* value = &out[((index * channels) + channel) * patch * patch];
      for (int64_t y = 0; y < patch; ++y) {
        const uint8_t* rgb = image.at(index % across * patch, (index / across * patch) + y);
        for (int64_t x = 0; x < patch; ++x, rgb += Image::channels) {
          *value++ = value_of[channels == 1 ? grey_of(rgb) : rgb[channel]];
        }
      }
    }
  }
}

}  // namespace lockstep
