// A picture in 8-bit RGB, and the changes to it that only move pixels.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

// Where Pillow stops too. A small file can claim any size.
inline constexpr int64_t most_pixels = 178'956'970;

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const ImageSize&) const = default;
};

struct Box {
  int64_t left = 0;
  int64_t top = 0;
  ImageSize size;
};

class Image {
 public:
  static constexpr int64_t channels = 3;

  Image() = default;
  // Black. No pixels, or more than most_pixels, is an InputError.
  explicit Image(ImageSize size);

  ImageSize size() const { return size_; }
  int64_t width() const { return size_.width; }
  int64_t height() const { return size_.height; }
  // [height, width, channels]
  const std::vector<uint8_t>& values() const { return values_; }
  uint8_t* at(int64_t x, int64_t y) { return values_.data() + offset(x, y); }
  const uint8_t* at(int64_t x, int64_t y) const { return values_.data() + offset(x, y); }

 private:
  int64_t offset(int64_t x, int64_t y) const { return ((y * size_.width) + x) * channels; }

  ImageSize size_;
  std::vector<uint8_t> values_;
};

// The box must lie inside the image.
Image cropped(const Image& image, const Box& box);
// Left for right.
Image mirrored(Image image);
// As it is meant to be seen, given its EXIF orientation. One outside 2 to 8 changes nothing.
Image upright(Image image, int orientation);

}  // namespace lockstep
