// TIFF, through libtiff's reader of any layout into RGBA.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "formats.hpp"

namespace lockstep {
namespace {

// The file in memory, as the library's callbacks see it.
struct TiffSource {
  std::string_view bytes;
  uint64_t at = 0;
  std::array<char, 1024> failure{};  // The first error's text; the library asks for this size.

  static TiffSource& of(void* handle) { return *static_cast<TiffSource*>(handle); }

  static tmsize_t read(thandle_t handle, void* into, tmsize_t count) {
    TiffSource& source = of(handle);
    if (source.at > source.bytes.size()) return 0;
    const size_t copied = source.bytes.copy(static_cast<char*>(into), count, source.at);
    source.at += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    TiffSource& source = of(handle);
    if (from != SEEK_CUR) source.at = from == SEEK_END ? source.bytes.size() : 0;
    return source.at += offset;
  }

  [[gnu::format(printf, 4, 0)]] static int keep_error(TIFF* /*file*/, void* handle,
                                                      const char* /*module*/, const char* format,
                                                      va_list values) {
    auto& failure = of(handle).failure;
    if (failure[0] == 0) std::vsnprintf(failure.data(), failure.size(), format, values);
    return 1;
  }

  std::unique_ptr<TIFF, void (*)(TIFF*)> open() {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * most_pixels);
    return {TIFFClientOpenExt(
                "TIFF", "rm", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; },
                seek, [](thandle_t) { return 0; },
                [](thandle_t handle) { return toff_t{of(handle).bytes.size()}; }, nullptr, nullptr,
                options.get()),
            TIFFClose};
  }
};

// The library multiplies colours by a straight alpha, and Pillow leaves them alone. So the alpha is
// declared to be multiplied in already. Returns whether it really is.
bool keep_colours_as_stored(TIFF* file) {
  uint16_t count = 0;
  uint16_t* kinds = nullptr;
  if (TIFFGetField(file, TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0) return false;
  if (kinds[0] != EXTRASAMPLE_UNASSALPHA) return kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  std::vector<uint16_t> changed(kinds, kinds + count);
  changed[0] = EXTRASAMPLE_ASSOCALPHA;
  TIFFSetField(file, TIFFTAG_EXTRASAMPLES, count, changed.data());
  return false;
}

void copy_colours(const uint32_t* raster, bool premultiplied, Image& image) {
  for (int64_t y = 0; y < image.height(); ++y) {
    for (int64_t x = 0; x < image.width(); ++x, ++raster) {
      const uint32_t alpha = premultiplied ? std::max<uint32_t>(TIFFGetA(*raster), 1) : 255;
      for (int channel = 0; channel < Image::channels; ++channel) {
        const uint32_t value = (*raster >> (8 * channel)) & 0xFF;
        image.at(x, y)[channel] = static_cast<uint8_t>(std::min(value * 255 / alpha, 255U));
      }
    }
  }
}

}  // namespace

DecodedImage decode_tiff(std::string_view bytes) {
  TiffSource source{bytes};
  const auto file = source.open();
  if (!file) refuse_image("TIFF", source.failure.data());
  uint16_t numbers = SAMPLEFORMAT_UINT;
  TIFFGetField(file.get(), TIFFTAG_SAMPLEFORMAT, &numbers);
  if (numbers != SAMPLEFORMAT_UINT) {
    refuse_image("TIFF", "its samples are signed or floating-point, and so have no known range");
  }
  const bool premultiplied = keep_colours_as_stored(file.get());

  TIFFRGBAImage reader{};
  if (TIFFRGBAImageBegin(&reader, file.get(), /*stop at an error*/ 1, source.failure.data()) == 0) {
    refuse_image("TIFF", source.failure.data());
  }
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> end(&reader, TIFFRGBAImageEnd);
  // The library can flip but not transpose, so it is asked for the rows as they are stored.
  reader.req_orientation = reader.orientation;
  Image image({reader.width, reader.height});
  std::vector<uint32_t> raster(image.width() * image.height());
  source.failure[0] = 0;
  if (TIFFRGBAImageGet(&reader, raster.data(), reader.width, reader.height) == 0) {
    refuse_image("TIFF", source.failure.data());
  }
  copy_colours(raster.data(), premultiplied, image);
  return {upright(std::move(image), reader.orientation), reader.bitspersample == 16};
}

}  // namespace lockstep
