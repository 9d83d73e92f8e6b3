// JPEG, through libjpeg-turbo.
#include <array>
#include <csetjmp>
#include <cstdio>

#include "formats.hpp"

// These need <cstdio> first, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace lockstep {
namespace {

// It is written as an attribute or as an element. 0 if there is none.
int xmp_orientation(std::string_view xmp) {
  for (const std::string_view opening : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.substr(0, xmp.size() - 1).find(opening);
    if (at != std::string_view::npos) return xmp[at + opening.size()] - '0';
  }
  return 0;
}

class JpegReader {
 public:
  JpegReader() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = take_message;
  }
  ~JpegReader() { jpeg_destroy_decompress(&state_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  DecodedImage read(std::string_view bytes) {
    guarded([&] {
      jpeg_create_decompress(&state_);
      jpeg_mem_src(&state_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
      jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&state_, TRUE);
    });
    const int turn = orientation();
    Image image({state_.image_width, state_.image_height});
    std::vector<uint8_t> inks(state_.num_components == 4 ? 4 * image.width() : 0);
    state_.out_color_space = inks.empty() ? JCS_RGB : JCS_CMYK;
    guarded([&] {
      jpeg_start_decompress(&state_);
      for (int64_t y = 0; y < image.height(); ++y) {
        uint8_t* row = inks.empty() ? image.at(0, y) : inks.data();
        jpeg_read_scanlines(&state_, &row, 1);
        mix_inks(inks, image.at(0, y));
      }
    });
    return {.image = upright(std::move(image), turn), .flaw = flaw_.data()};
  }

 private:
  // The library leaves `work` by longjmp, so nothing in it may have a destructor.
  void guarded(const auto& work) {
    if (setjmp(way_out_) != 0) refuse_image("JPEG", failure_.data());
    work();
  }

  static JpegReader& reader_of(j_common_ptr state) {
    return *static_cast<JpegReader*>(state->client_data);
  }

  [[noreturn]] static void fail(j_common_ptr state) {
    JpegReader& reader = reader_of(state);
    state->err->format_message(state, reader.failure_.data());
    std::longjmp(reader.way_out_, 1);
  }

  // The library only warns of a truncated file, and paints the rest grey.
  static void take_message(j_common_ptr state, int /*level*/) {
    const int code = state->err->msg_code;
    if (code == JWRN_JPEG_EOF) fail(state);
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
      state->err->format_message(state, reader_of(state).flaw_.data());
    }
  }

  // As in Pillow, XMP decides only if EXIF has no orientation.
  int orientation() const {
    int of_xmp = 0;
    for (jpeg_saved_marker_ptr mark = state_.marker_list; mark != nullptr; mark = mark->next) {
      const std::string_view data(reinterpret_cast<const char*>(mark->data), mark->data_length);
      if (data.starts_with("http://ns.adobe.com/xap/1.0/")) of_xmp = xmp_orientation(data);
      if (!data.starts_with("Exif")) continue;
      if (const int of_exif = exif_orientation(data); of_exif != 0) return of_exif;
    }
    return of_xmp;
  }

  // Adobe stores each ink inverted, and Pillow takes every file to do so.
  static void mix_inks(const std::vector<uint8_t>& inks, uint8_t* rgb) {
    for (size_t at = 0; at < inks.size(); at += 4) {
      for (size_t ink = 0; ink < 3; ++ink) {
        *rgb++ = static_cast<uint8_t>(((inks[at + ink] * inks[at + 3]) + 127) / 255);
      }
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf way_out_{};
  std::array<char, JMSG_LENGTH_MAX> failure_{};
  std::array<char, JMSG_LENGTH_MAX> flaw_{};
};

}  // namespace

DecodedImage decode_jpeg(std::string_view bytes) { return JpegReader().read(bytes); }

}  // namespace lockstep
