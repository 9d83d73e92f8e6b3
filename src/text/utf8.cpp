#include "lockstep/text/utf8.hpp"

#include <utf8proc.h>

#include <array>
#include <bit>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// How many bytes the first character needs, and how many of them are there.
std::pair<size_t, size_t> first_character(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {1, 0};
  const auto needed = static_cast<size_t>(std::countl_one(lead));
  // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
  uint8_t lowest = 0x80;
  uint8_t highest = 0xBF;
  if (lead == 0xE0) lowest = 0xA0;
  if (lead == 0xF0) lowest = 0x90;
  if (lead == 0xED) highest = 0x9F;
  if (lead == 0xF4) highest = 0x8F;
  size_t found = 1;
  for (; found < std::min(needed, bytes.size()); ++found, lowest = 0x80, highest = 0xBF) {
    const auto byte = static_cast<uint8_t>(bytes[found]);
    if (byte < lowest || byte > highest) break;
  }
  return {needed, found};
}

}  // namespace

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
  if (code < 0x80) return bytes.push_back(static_cast<char>(code));
  std::array<uint8_t, 4> encoded{};
  const ssize_t length = utf8proc_encode_char(static_cast<int32_t>(code), encoded.data());
  for (ssize_t i = 0; i < length; ++i) bytes += static_cast<char>(encoded[i]);
}

std::string encode_utf8(std::u32string_view codes) {
  std::string bytes;
  for (const char32_t code : codes) append_utf8(code, bytes);
  return bytes;
}

std::string mended_utf8(std::string_view bytes) {
  std::string mended;
  while (!bytes.empty()) {
    const auto [needed, found] = first_character(bytes);
    mended += found == needed ? bytes.substr(0, found) : replacement_character;
    bytes.remove_prefix(std::max<size_t>(found, 1));
  }
  return mended;
}

}  // namespace lockstep
