// BMP, which has no library of its own: palettes, run lengths, and 16, 24 and 32 bits a pixel.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "formats.hpp"

namespace lockstep {
namespace {

class BmpReader {
 public:
  explicit BmpReader(std::string_view bytes) : bytes_(bytes) {
    const uint32_t header_bytes = number(14, 4);
    const bool is_os2 = header_bytes == 12;
    if (!is_os2 && header_bytes < 40) refuse_image("BMP", "its header is damaged");
    const int64_t width = is_os2 ? number(18, 2) : number(18, 4);
    const int64_t height = is_os2 ? int64_t{number(20, 2)} : static_cast<int32_t>(number(22, 4));
    bottom_up_ = height > 0;
    bits_ = number(is_os2 ? 24 : 28, 2);
    packing_ = is_os2 ? plain : number(30, 4);
    palette_ = 14 + size_t{header_bytes};
    colour_bytes_ = is_os2 ? 3 : 4;
    pixels_ = number(10, 4);
    check_packing();
    if (bits_ == 16) masks_ = {0x7C00, 0x3E0, 0x1F};
    if (packing_ == bit_fields) masks_ = {number(54, 4), number(58, 4), number(62, 4)};
    image_ = Image({width, std::abs(height)});
  }

  Image read() && {
    if (packing_ == runs_of_8 || packing_ == runs_of_4) {
      read_runs();
    } else {
      read_rows();
    }
    return std::move(image_);
  }

 private:
  static constexpr uint32_t plain = 0;
  static constexpr uint32_t runs_of_8 = 1;
  static constexpr uint32_t runs_of_4 = 2;
  static constexpr uint32_t bit_fields = 3;

  uint32_t number(size_t at, size_t size) const {
    if (at + size > bytes_.size()) refuse_image("BMP", cut_short);
    return number_in(bytes_.substr(at, size));
  }

  void check_packing() const {
    const bool has_masks = bits_ == 16 || bits_ == 24 || bits_ == 32;
    if ((packing_ == plain && (has_masks || bits_ == 1 || bits_ == 4 || bits_ == 8)) ||
        (packing_ == runs_of_8 && bits_ == 8) || (packing_ == runs_of_4 && bits_ == 4) ||
        (packing_ == bit_fields && has_masks)) {
      return;
    }
    refuse_image("BMP",
                 fmt::format("compression {} with {} bits is not supported", packing_, bits_));
  }

  // Pixel `index` of those that are packed from byte `first` on.
  uint32_t pixel(size_t first, int64_t index) const {
    const size_t bit = index * bits_;
    if (bits_ >= 8) return number(first + (bit / 8), bits_ / 8);
    return (number(first + (bit / 8), 1) >> (8 - bits_ - (bit % 8))) & ((1U << bits_) - 1);
  }

  void paint(int64_t x, int64_t row, uint32_t value) {
    if (x >= image_.width()) return;  // Some writers pad their runs.
    if (bits_ <= 8) value = number(palette_ + (value * colour_bytes_), 3);
    uint8_t* rgb = image_.at(x, bottom_up_ ? image_.height() - 1 - row : row);
    for (const uint32_t mask : masks_) {
      *rgb++ = static_cast<uint8_t>(uint64_t{value & mask} * 255 / std::max(mask, 1U));
    }
  }

  void read_rows() {
    const size_t row_bytes = ((image_.width() * bits_) + 31) / 32 * 4;
    for (int64_t row = 0; row < image_.height(); ++row) {
      for (int64_t x = 0; x < image_.width(); ++x) {
        paint(x, row, pixel(pixels_ + (row * row_bytes), x));
      }
    }
  }

  // Pairs of a count and a value. After a count of 0, the value is an order.
  void read_runs() {
    enum : uint8_t { end_of_row, end_of_image, move };
    size_t at = pixels_;
    for (int64_t x = 0, row = 0; row < image_.height();) {
      const uint32_t count = number(at, 1);
      const uint32_t value = number(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (uint32_t i = 0; i < count; ++i) paint(x++, row, pixel(at - 1, i % (8 / bits_)));
      } else if (value == end_of_row) {
        x = 0;
        ++row;
      } else if (value == end_of_image) {
        return;
      } else if (value == move) {
        x += number(at, 1);
        row += number(at + 1, 1);
        at += 2;
      } else {
        for (uint32_t i = 0; i < value; ++i) paint(x++, row, pixel(at, i));
        at += ((value * bits_) + 15) / 16 * 2;
      }
    }
  }

  std::string_view bytes_;
  bool bottom_up_;
  uint32_t bits_;
  uint32_t packing_;
  size_t palette_;  // Where it begins, as with the pixels.
  size_t colour_bytes_;
  size_t pixels_;
  std::array<uint32_t, Image::channels> masks_{0xFF0000, 0xFF00, 0xFF};
  Image image_;
};

}  // namespace

DecodedImage decode_bmp(std::string_view bytes) { return {BmpReader(bytes).read()}; }

}  // namespace lockstep
