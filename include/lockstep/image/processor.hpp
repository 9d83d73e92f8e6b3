// How a model wants its pictures sized and scaled: transformers' preprocessor_config.json.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "lockstep/base/files.hpp"
#include "lockstep/image/resize.hpp"

namespace lockstep {

inline constexpr std::string_view image_processor_name = "preprocessor_config.json";

struct ImageProcessor {
  // At most one of these two is set.
  std::optional<ImageSize> resize_to;
  std::optional<int64_t> shortest_edge;
  Resampling resampling = Resampling::bilinear;
  std::optional<ImageSize> centre_crop;
  double rescale = 1;
  std::array<float, Image::channels> mean{0, 0, 0};
  std::array<float, Image::channels> deviation{1, 1, 1};

  // A key that the file lacks has its default in transformers.
  static ImageProcessor read(const fs::path& file);

  // What fit() makes of every image; absent if that depends on the image.
  std::optional<ImageSize> fitted_size() const { return centre_crop ? centre_crop : resize_to; }
  // Resizes and crops.
  Image fit(Image image) const;
  // Rescales and normalizes into [patches, channels, patch, patch], which a convolution's weights
  // multiply as a matrix. Pixels beyond the last whole patch are dropped. One channel is grey.
  void write_patches(const Image& image, int64_t channels, int64_t patch,
                     std::span<float> out) const;
};

}  // namespace lockstep
