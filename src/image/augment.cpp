#include "lockstep/image/augment.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/image/resize.hpp"

namespace lockstep {

Box random_box(ImageSize size, RandomKey key) {
  constexpr int tries = 10;
  constexpr double least_area = 0.08;
  constexpr double widest = 4.0 / 3;
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  for (int attempt = 0; attempt < tries; ++attempt) {
    const RandomKey draw = key.child(attempt);
    const double area = width * height * std::lerp(least_area, 1.0, double{draw.uniform(0)});
    const double shape = std::pow(widest, (2.0 * draw.uniform(1)) - 1);
    const ImageSize box{std::lround(std::sqrt(area * shape)), std::lround(std::sqrt(area / shape))};
    if (box.width < 1 || box.width > size.width || box.height < 1 || box.height > size.height) {
      continue;
    }
    return {draw.bits(2) % (size.width - box.width + 1),
            draw.bits(3) % (size.height - box.height + 1), box};
  }
  const ImageSize box{std::min<int64_t>(size.width, std::lround(height * widest)),
                      std::min<int64_t>(size.height, std::lround(width * widest))};
  return {(size.width - box.width) / 2, (size.height - box.height) / 2, box};
}

Image augmented(const Image& image, ImageSize size, RandomKey key) {
  Image part =
      resized(cropped(image, random_box(image.size(), key.child(0))), size, Resampling::bilinear);
  if (key.child(1).uniform(0) < 0.5F) return mirrored(std::move(part));
  return part;
}

}  // namespace lockstep
