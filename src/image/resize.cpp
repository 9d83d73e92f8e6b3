// Two passes of a one-dimensional filter. To match Pillow to the bit, the filter widens when the
// image shrinks, the weights have 22 binary places, and each pass rounds to 8 bits.
#include "lockstep/image/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace lockstep {
namespace {

constexpr int weight_bits = 22;
constexpr int32_t half_a_level = 1 << (weight_bits - 1);

double sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

double reach_of(Resampling filter) {
  if (filter == Resampling::lanczos) return 3;
  if (filter == Resampling::bicubic) return 2;
  return filter == Resampling::box ? 0.5 : 1;
}

double weight_at(double offset, Resampling filter) {
  if (filter == Resampling::box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x >= reach_of(filter)) return 0;
  switch (filter) {
    case Resampling::lanczos:
      return sinc(x) * sinc(x / 3);
    case Resampling::hamming:
      return sinc(x) * (0.54F + (0.46F * std::cos(x * std::numbers::pi)));
    case Resampling::bicubic:  // Keys' cubic, with a = -0.5.
      return x < 1 ? (((1.5 * x) - 2.5) * x * x) + 1 : -0.5 * (((((x - 5) * x) + 8) * x) - 4);
    default:
      return 1 - x;
  }
}

// What one new pixel is made from: a run of old ones.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

std::vector<Taps> nearest_taps(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<Taps> all(to);
  double centre = step / 2;  // Summed step by step, since that decides how a tie falls.
  for (Taps& taps : all) {
    taps = {std::min(static_cast<int64_t>(centre), from - 1), {1 << weight_bits}};
    centre += step;
  }
  return all;
}

std::vector<Taps> taps_for(int64_t from, int64_t to, Resampling filter) {
  if (filter == Resampling::nearest) return nearest_taps(from, to);
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double widening = std::max(step, 1.0);
  const double reach = reach_of(filter) * widening;
  std::vector<Taps> all(to);
  std::vector<double> exact;
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step;
    const auto edge = [&](double side) {
      return std::clamp(static_cast<int64_t>(std::floor(centre + side + 0.5)), int64_t{0}, from);
    };
    all[i].first = edge(-reach);
    exact.clear();
    for (int64_t old = all[i].first, end = edge(reach); old < end; ++old) {
      exact.push_back(
          weight_at((static_cast<double>(old) - centre + 0.5) * (1 / widening), filter));
    }
    const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
    for (const double weight : exact) {
      const double share = total == 0 ? 0 : weight / total;
      all[i].weights.push_back(static_cast<int32_t>(std::lround(share * (1 << weight_bits))));
    }
  }
  return all;
}

uint8_t level_of(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + half_a_level) >> weight_bits, 0, 255));
}

Image with_width(Image image, int64_t width, Resampling filter) {
  if (width == image.width()) return image;
  Image out({width, image.height()});
  const std::vector<Taps> columns = taps_for(image.width(), width, filter);
  for (int64_t y = 0; y < image.height(); ++y) {
    uint8_t* made = out.at(0, y);
    for (const Taps& taps : columns) {
      std::array<int32_t, Image::channels> sums{};
      const uint8_t* old = image.at(taps.first, y);
      for (const int32_t weight : taps.weights) {
        for (int32_t& sum : sums) sum += weight * *old++;
      }
      for (const int32_t sum : sums) *made++ = level_of(sum);
    }
  }
  return out;
}

Image with_height(Image image, int64_t height, Resampling filter) {
  if (height == image.height()) return image;
  Image out({image.width(), height});
  const std::vector<Taps> rows = taps_for(image.height(), height, filter);
  std::vector<int32_t> sums(image.width() * Image::channels);
  for (int64_t y = 0; y < height; ++y) {
    std::ranges::fill(sums, 0);
    const uint8_t* old = image.at(0, rows[y].first);
    for (const int32_t weight : rows[y].weights) {
      for (int32_t& sum : sums) sum += weight * *old++;
    }
    std::ranges::transform(sums, out.at(0, y), level_of);
  }
  return out;
}

}  // namespace

Image resized(Image image, ImageSize size, Resampling filter) {
  // The order of the passes shows in the rounding, and Pillow shortens a very tall image first.
  if (image.height() > 100 * image.width() && size.height < image.height()) {
    image = with_height(std::move(image), size.height, filter);
  }
  return with_height(with_width(std::move(image), size.width, filter), size.height, filter);
}

}  // namespace lockstep
