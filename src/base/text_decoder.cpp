#include "text_decoder.hpp"

#include <cstring>
#include <utility>

#include "lockstep/base/encodings.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/remarks.hpp"

namespace lockstep {
namespace {

constexpr size_t longest_character = 4;
// No word in a western language has this many accented letters together. Most Russian, Greek and
// Chinese ones do, in their own code pages.
constexpr int foreign_letters_in_a_row = 5;
constexpr const char* mixed_encodings = "the file mixes encodings or is damaged";

// How many bytes from `at` on are ASCII and not zero.
size_t plain_bytes(std::string_view bytes, size_t at) {
  constexpr uint64_t ones = 0x0101010101010101;
  size_t end = at;
  for (uint64_t word = 0; end + sizeof word <= bytes.size(); end += sizeof word) {
    std::memcpy(&word, bytes.data() + end, sizeof word);
    if (((word | (word - ones)) & (ones << 7)) != 0) break;
  }
  while (end < bytes.size() && static_cast<int8_t>(bytes[end]) > 0) ++end;
  return end - at;
}

// In Windows-1252, a letter before closing punctuation can be valid UTF-8 by chance, as the ends of
// „groß“ and « été » are.
bool shows_utf8(std::string_view bytes) {
  constexpr std::string_view closing = "\x85\x91\x92\x93\x94\x96\x97\x99\xA0\xAB\xAE\xBB";
  const size_t length = utf8_character_bytes(bytes);
  return length > 1 && (static_cast<uint8_t>(bytes[0]) <= 0xC3 ||
                        bytes.substr(1, length - 1).find_first_not_of(closing) != bytes.npos);
}

}  // namespace

void TextDecoder::decode(std::string& bytes, bool is_last, std::string& text) {
  std::string_view rest = bytes;
  if (state_ == State::at_start) {
    if (!is_last && rest.size() < longest_character) return;
    begin(rest);
  }
  if (state_ == State::wide) {
    decode_wide(rest, is_last, text);
  } else if (rules_.allow_any_bytes) {
    text += std::exchange(rest, {});
  } else {
    if (state_ != State::western) decode_utf8(rest, is_last, text);
    if (state_ == State::western) decode_western(rest, is_last, text);
  }
  bytes.erase(0, bytes.size() - rest.size());
}

void TextDecoder::begin(std::string_view& bytes) {
  if (const std::string_view format = non_text_format(bytes); !format.empty()) {
    throw InputError("{}: this is {}", name_, format);
  }
  state_ = State::ascii;
  if (const char* encoding = wide_encoding(bytes)) {
    state_ = State::wide;
    converter_.emplace(encoding);
    const size_t unit = std::string_view(encoding).starts_with("UTF-16") ? 2 : 4;
    std::string_view first = bytes.substr(0, unit);
    std::string letter;
    if (converter_->convert(first, letter) && letter == "\uFEFF") bytes.remove_prefix(unit);
  } else if (bytes.starts_with("\uFEFF")) {
    state_ = State::utf8;
    bytes.remove_prefix(3);
  }
}

void TextDecoder::decode_utf8(std::string_view& bytes, bool is_last, std::string& text) {
  size_t valid = 0;
  while ((valid += plain_bytes(bytes, valid)) < bytes.size()) {
    const size_t length = utf8_character_bytes(bytes.substr(valid));
    if (length == 0 || (length == 1 && !rules_.allow_zero_bytes)) break;
    if (length > 1) state_ = State::utf8;
    valid += length;
  }
  text += bytes.substr(0, valid);
  bytes.remove_prefix(valid);
  if (bytes.empty() || (!is_last && bytes.size() < longest_character)) return;
  if (bytes[0] == 0) fail_on_zero();
  const auto byte = static_cast<uint8_t>(bytes[0]);
  const std::string place = place_();
  first_fault_ = fmt::format("{}, {}: byte 0x{:02X} is not valid UTF-8", name_, place, byte);
  if (state_ == State::utf8) {
    throw InputError("{}, though the text before it is; {}", first_fault_, mixed_encodings);
  }
  state_ = State::western;
  converter_.emplace(windows_1252);
  if (const std::optional<std::string> letter = from_windows_1252(bytes.substr(0, 1))) {
    remark(fmt::format(
        "note: {} is not UTF-8, and is read as Windows-1252: byte 0x{:02X} at {} is \"{}\"", name_,
        byte, place, *letter));
  }
}

void TextDecoder::decode_western(std::string_view& bytes, bool is_last, std::string& text) {
  const size_t end = bytes.size() - (is_last ? 0 : std::min(bytes.size(), longest_character - 1));
  for (size_t at = 0; at < end; last_byte_ = bytes[at++]) {
    const auto byte = static_cast<uint8_t>(bytes[at]);
    letters_in_a_row_ = byte < 0xA1 ? 0 : letters_in_a_row_ + (bytes[at] != last_byte_ ? 1 : 0);
    const bool is_zero = byte == 0 && !rules_.allow_zero_bytes;
    const bool is_utf8 = byte >= 0xC2 && shows_utf8(bytes.substr(at));
    if (!is_zero && !is_utf8 && letters_in_a_row_ < foreign_letters_in_a_row) continue;
    convert_western(bytes, at, text);
    if (is_zero) fail_on_zero();
    if (is_utf8) {
      throw InputError("{}, though the text at {} is; {}", first_fault_, place_(), mixed_encodings);
    }
    throw InputError("{}, and the text at {} does not look like Windows-1252; save it as UTF-8",
                     first_fault_, place_());
  }
  convert_western(bytes, end, text);
}

void TextDecoder::convert_western(std::string_view& bytes, size_t count, std::string& text) {
  std::string_view front = bytes.substr(0, count);
  if (!converter_->convert(front, text)) {
    throw InputError("{}, and byte 0x{:02X} at {} is not Windows-1252; save the file as UTF-8",
                     first_fault_, static_cast<uint8_t>(front[0]), place_());
  }
  bytes.remove_prefix(count);
}

void TextDecoder::decode_wide(std::string_view& bytes, bool is_last, std::string& text) {
  const size_t before = text.size();
  const bool is_valid = converter_->convert(bytes, text);
  if (const size_t zero = text.find('\0', before); zero != text.npos && !rules_.allow_zero_bytes) {
    text.resize(zero);
    fail_on_zero();
  }
  if (is_valid && (bytes.empty() || !is_last)) return;
  throw InputError("{}, {}: the file begins as {}, but {}", name_, place_(), converter_->encoding(),
                   is_valid ? "ends in the middle of a character" : "this is not valid there");
}

void TextDecoder::fail_on_zero() const {
  throw InputError("{}, {}: byte 0x00 is not text; the file is binary or damaged", name_, place_());
}

}  // namespace lockstep
