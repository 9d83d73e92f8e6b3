#include "python_text.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "lockstep/text/utf8.hpp"

namespace lockstep::python_text {
namespace {

const utf8proc_property_t& property_of(char32_t letter) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(letter));
}

// Unicode's Case_Ignorable, which utf8proc does not have.
bool is_case_ignorable(char32_t letter) {
  constexpr std::u32string_view inside_words =
      U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";
  switch (property_of(letter).category) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK:
      return true;
    default:
      return inside_words.find(letter) != std::u32string_view::npos;
  }
}

// Unicode's Cased, for letters that are not also Case_Ignorable.
bool is_cased(char32_t letter) {
  // Ordinal signs, Roman numerals, and circled and squared letters.
  constexpr std::array<std::array<char32_t, 2>, 7> others{{{0xAA, 0xAA},
                                                           {0xBA, 0xBA},
                                                           {0x2160, 0x217F},
                                                           {0x24B6, 0x24E9},
                                                           {0x1F130, 0x1F149},
                                                           {0x1F150, 0x1F169},
                                                           {0x1F170, 0x1F189}}};
  const int category = property_of(letter).category;
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT) ||
         std::ranges::any_of(others,
                             [&](auto run) { return letter >= run[0] && letter <= run[1]; });
}

bool begins_cased(const auto& letters) {
  const auto found = std::ranges::find_if_not(letters, is_case_ignorable);
  return found != letters.end() && is_cased(*found);
}

bool ends_word(std::u32string_view text, size_t at) {
  return begins_cased(text.substr(0, at) | std::views::reverse) &&
         !begins_cased(text.substr(at + 1));
}

}  // namespace

bool is_space(char32_t letter) {
  const utf8proc_property_t& property = property_of(letter);
  return property.category == UTF8PROC_CATEGORY_ZS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool is_word(char32_t letter) {
  const int category = property_of(letter).category;
  return letter == U'_' || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
         (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO);
}

std::u32string lower(std::u32string_view text) {
  constexpr char32_t dotted_capital_i = 0x130;
  constexpr char32_t capital_sigma = 0x3A3;
  constexpr char32_t final_sigma = 0x3C2;
  std::u32string lowered;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == dotted_capital_i) {
      lowered += U"i\u0307";
    } else if (text[i] == capital_sigma && ends_word(text, i)) {
      lowered += final_sigma;
    } else {
      lowered += static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(text[i])));
    }
  }
  return lowered;
}

std::string lstrip(std::string_view text) {
  const std::u32string letters = decode_utf8(text);
  return encode_utf8({std::ranges::find_if_not(letters, is_space), letters.end()});
}

}  // namespace lockstep::python_text
