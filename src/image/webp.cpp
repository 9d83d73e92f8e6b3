// WebP, through libwebp. Its decoder of animations takes still images too.
#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "formats.hpp"

namespace lockstep {
namespace {

int orientation_of(const WebPDemuxer* container) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(container, "EXIF", 1, &found) == 0) return 0;
  const int orientation =
      exif_orientation({reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size});
  WebPDemuxReleaseChunkIterator(&found);
  return orientation;
}

}  // namespace

DecodedImage decode_webp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  if (number_in(bytes.substr(4, 4)) > bytes.size() - 8) refuse_image("WebP", cut_short);
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) {
    refuse_image("WebP", "its header is damaged");
  }
  Image image({width, height});

  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      image.size() != ImageSize{canvas.canvas_width, canvas.canvas_height} ||
      WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) {
    refuse_image("WebP", "its data is damaged");
  }
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x, rgba += 4) {
      std::copy_n(rgba, Image::channels, image.at(x, y));
    }
  }
  return {upright(std::move(image), orientation_of(WebPAnimDecoderGetDemuxer(decoder.get())))};
}

}  // namespace lockstep
