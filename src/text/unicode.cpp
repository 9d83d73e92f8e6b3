#include "unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace lockstep::text {
namespace {

// The `tokenizers` library draws on several versions of Unicode, none of them the one that happens
// to be installed here. So its classes are tabled, and utf8proc is asked only for what the
// standard promises never to change.
#include "unicode_tables.inc"

constexpr int class_bits = 12;

constexpr uint16_t look_up_classes(char32_t code) {
  const uint64_t next = (uint64_t{code} + 1) << class_bits;
  return *(std::ranges::lower_bound(class_runs, next) - 1) & ((1U << class_bits) - 1);
}

constexpr auto common_classes = [] {
  std::array<uint16_t, 0x200> classes{};
  for (char32_t code = 0; code < classes.size(); ++code) classes[code] = look_up_classes(code);
  return classes;
}();

constexpr auto bytes_by_symbol = [] {
  std::array<std::optional<uint8_t>, byte_symbol(0xAD) + 1> bytes{};
  for (int byte = 0; byte < 256; ++byte) bytes[byte_symbol(byte)] = std::optional<uint8_t>(byte);
  return bytes;
}();

int32_t signed_code(char32_t code) { return static_cast<int32_t>(code); }

}  // namespace

bool is(CharClass wanted, char32_t code) {
  const uint16_t classes =
      code < common_classes.size() ? common_classes[code] : look_up_classes(code);
  return (classes & static_cast<uint16_t>(wanted)) != 0;
}

char32_t to_lower(char32_t code) {
  if (code < 0x80) return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;
  const auto* recent = std::ranges::lower_bound(recent_capitals, code);
  if (recent != recent_capitals.end() && *recent == code) {
    return recent_small_letters[recent - recent_capitals.begin()];
  }
  return utf8proc_tolower(signed_code(code));
}

int combining_class(char32_t code) {
  if (!is(CharClass::normalizable, code)) return 0;
  return utf8proc_get_property(signed_code(code))->combining_class;
}

std::u32string decompose(char32_t code, bool compatibility) {
  if (!is(CharClass::normalizable, code)) return {code};
  std::array<int32_t, 32> parts{};  // The longest decomposition has 18.
  const auto options = static_cast<utf8proc_option_t>(
      compatibility ? UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT : UTF8PROC_DECOMPOSE);
  const ssize_t count =
      utf8proc_decompose_char(signed_code(code), parts.data(), parts.size(), options, nullptr);
  return {parts.begin(), parts.begin() + count};
}

std::optional<char32_t> compose(char32_t starter, char32_t next) {
  if (next < 0x300) return std::nullopt;
  std::array pair{signed_code(starter), signed_code(next)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(pair.data(), 2, options) != 1) return std::nullopt;
  const auto composite = static_cast<char32_t>(pair[0]);
  // utf8proc 2.8 lets a Hangul syllable swallow U+11A7 and stay as it was.
  if (composite == starter || !is(CharClass::normalizable, composite)) return std::nullopt;
  return composite;
}

bool GraphemeBreaker::breaks_before(char32_t code) {
  constexpr int32_t any_mark = 0x301;
  int32_t current = signed_code(code);
  const auto is_plain = [](int32_t one) { return one >= ' ' && one <= '~'; };
  if (is_plain(previous_) && is_plain(current)) return true;
  if (is(CharClass::extends_grapheme, code) && utf8proc_category(current) == UTF8PROC_CATEGORY_CN) {
    current = any_mark;
  }
  const bool breaks = utf8proc_grapheme_break_stateful(previous_, current, &state_);
  previous_ = current;
  return breaks;
}

std::optional<uint8_t> byte_of_symbol(char32_t symbol) {
  return symbol < bytes_by_symbol.size() ? bytes_by_symbol[symbol] : std::nullopt;
}

}  // namespace lockstep::text
