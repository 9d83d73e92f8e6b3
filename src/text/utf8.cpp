#include "lockstep/text/utf8.hpp"

#include <utf8proc.h>

#include <array>

#include "lockstep/base/error.hpp"

namespace lockstep {

std::u32string decode_utf8(std::string_view bytes) {
  std::u32string codes;
  codes.reserve(bytes.size());
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  for (ssize_t at = 0; at < std::ssize(bytes);) {
    int32_t code = data[at];
    const ssize_t length =
        code < 0x80 ? 1 : utf8proc_iterate(data + at, std::ssize(bytes) - at, &code);
    if (length < 0) {
      throw InputError("the text is not valid UTF-8 at byte {} (0x{:02X}); save it as UTF-8",
                       at + 1, data[at]);
    }
    codes += static_cast<char32_t>(code);
    at += length;
  }
  return codes;
}

void append_utf8(char32_t code, std::string& bytes) {
  std::array<uint8_t, 4> encoded{};
  const ssize_t length = utf8proc_encode_char(static_cast<int32_t>(code), encoded.data());
  for (ssize_t i = 0; i < length; ++i) bytes += static_cast<char>(encoded[i]);
}

std::string encode_utf8(std::u32string_view codes) {
  std::string bytes;
  for (const char32_t code : codes) append_utf8(code, bytes);
  return bytes;
}

}  // namespace lockstep
