// PNG, through libpng.
#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>

#include "formats.hpp"

namespace lockstep {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        state_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                      [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(state_)) {}
  ~PngReader() { png_destroy_read_struct(&state_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  DecodedImage read() {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(state_, this, supply);
    if (!succeeds([&] { png_read_info(state_, info_); })) refuse_image("PNG", failure_.data());
    const bool had_16_bits = png_get_bit_depth(state_, info_) == 16;
    Image image({png_get_image_width(state_, info_), png_get_image_height(state_, info_)});
    if (!succeeds([&] { read_pixels(image); })) refuse_image("PNG", failure_.data());
    // EXIF data may follow the pixels, which are whole whatever is wrong there.
    succeeds([&] { png_read_end(state_, info_); });
    return {upright(std::move(image), orientation()), had_16_bits};
  }

 private:
  // The library leaves `work` by longjmp, so nothing in it may have a destructor.
  bool succeeds(const auto& work) {
    if (setjmp(png_jmpbuf(state_)) != 0) return false;
    work();
    return true;
  }

  [[noreturn]] static void fail(png_structp state, png_const_charp message) {
    auto& failure = static_cast<PngReader*>(png_get_error_ptr(state))->failure_;
    std::snprintf(failure.data(), failure.size(), "%s", message);
    png_longjmp(state, 1);
  }

  static void supply(png_structp state, png_bytep into, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(state))->rest_;
    if (count > rest.size()) png_error(state, cut_short);
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(into), count));
  }

  void read_pixels(Image& image) {
    png_set_expand(state_);
    png_set_strip_16(state_);
    png_set_strip_alpha(state_);
    png_set_gray_to_rgb(state_);
    const int passes = png_set_interlace_handling(state_);
    png_read_update_info(state_, info_);
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < image.height(); ++y) png_read_row(state_, image.at(0, y), nullptr);
    }
  }

  int orientation() const {
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(state_, info_, &size, &exif);
    return exif_orientation({reinterpret_cast<const char*>(exif), size});
  }

  std::string_view rest_;
  std::array<char, 256> failure_{};
  png_structp state_;
  png_infop info_;
};

}  // namespace

DecodedImage decode_png(std::string_view bytes) { return PngReader(bytes).read(); }

}  // namespace lockstep
