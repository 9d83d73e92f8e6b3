#include "lockstep/image/image.hpp"

#include <algorithm>
#include <utility>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {

Image::Image(ImageSize size) : size_(size) {
  if (size.width < 1 || size.height < 1 || size.width > most_pixels / size.height) {
    throw InputError("it would have {} x {} pixels, and an image may have 1 to {}", size.width,
                     size.height, format_count(most_pixels));
  }
  values_.resize(size.width * size.height * channels);
}

Image cropped(const Image& image, const Box& box) {
  Image part(box.size);
  for (int64_t y = 0; y < part.height(); ++y) {
    std::copy_n(image.at(box.left, box.top + y), part.width() * Image::channels, part.at(0, y));
  }
  return part;
}

Image mirrored(Image image) { return upright(std::move(image), 2); }

Image upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  // These say how the stored columns and rows run in the picture that is meant.
  const bool transposed = orientation >= 5;
  const bool columns_reversed =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool rows_reversed =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [width, height] = image.size();
  Image turned(transposed ? ImageSize{height, width} : image.size());
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = rows_reversed ? height - 1 - y : y;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t column = columns_reversed ? width - 1 - x : x;
      std::copy_n(image.at(x, y), Image::channels,
                  transposed ? turned.at(row, column) : turned.at(column, row));
    }
  }
  return turned;
}

}  // namespace lockstep
