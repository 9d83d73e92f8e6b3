#include <algorithm>

#include "lockstep/base/error.hpp"
#include "normalizer.hpp"
#include "stages.hpp"
#include "unicode.hpp"

namespace lockstep::text {
namespace {

std::string decode_base64(const Spec& spec) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t pending = 0;
  int bits = 0;
  for (const char digit : spec.string()) {
    if (digit == '=') break;
    const size_t value = digits.find(digit);
    if (value == digits.npos) spec.fail("not valid base64");
    pending = (pending << 6) | static_cast<uint32_t>(value);
    bits += 6;
    if (bits >= 8) {
      bits -= 8;
      bytes += static_cast<char>(pending >> bits);
    }
  }
  return bytes;
}

uint32_t little_endian(std::string_view bytes, size_t at) {
  uint32_t value = 0;
  for (size_t i = 4; i-- > 0;) value = (value << 8) | static_cast<uint8_t>(bytes[at + i]);
  return value;
}

// The table is a length, a darts-clone double array of that many bytes, and the replacements, each
// ended by a zero byte. The array maps UTF-8 to where its replacement begins.
class CharsMap {
 public:
  explicit CharsMap(const Spec& spec) {
    const std::string bytes = spec.is_binary() ? spec.binary() : decode_base64(spec);
    const size_t length = bytes.size() < 4 ? 0 : little_endian(bytes, 0);
    if (length == 0 || length % 4 != 0 || length > bytes.size() - 4) {
      spec.fail("the table is cut short or damaged");
    }
    for (size_t at = 4; at < 4 + length; at += 4) units_.push_back(little_endian(bytes, at));
    replacements_ = bytes.substr(4 + length);
    try {
      decode_utf8(replacements_);
    } catch (const InputError&) {
      spec.fail("the table is damaged: its replacements are not UTF-8");
    }
  }

  // SentencePiece takes the longest match at each place. The `tokenizers` library replaces a short
  // grapheme as a whole, by its shortest match, and the ids to reproduce are the library's.
  void operator()(Text& text) const {
    constexpr size_t longest_whole_grapheme = 5;  // In bytes.
    std::vector<Edit> edits;
    edits.reserve(text.size());
    GraphemeBreaker breaker;
    size_t begin = 0;
    for (size_t end = 0; end <= text.size(); ++end) {
      if (end < text.size() && !breaker.breaks_before(text[end].code)) continue;
      check_growth(text.size(), edits.size());
      const TextView grapheme = part_of(text, {std::exchange(begin, end), end});
      if (grapheme.size() > 1 && replace(grapheme, longest_whole_grapheme, edits)) continue;
      for (const Char& character : grapheme) {
        if (!replace({&character, 1}, SIZE_MAX, edits)) edits.push_back({character.code});
      }
    }
    apply_edits(edits, text);
  }

 private:
  uint32_t unit(size_t index) const { return index < units_.size() ? units_[index] : UINT32_MAX; }
  static size_t children(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) != 0 ? 8 : 0); }

  std::optional<std::u32string> shortest_match(std::string_view key) const {
    constexpr uint32_t is_value = 1U << 31;
    constexpr uint32_t has_value = 1U << 8;
    size_t node = children(unit(0));
    for (const uint8_t byte : key) {
      node ^= byte;
      const uint32_t child = unit(node);
      if (byte == 0 || (child & (is_value | 0xFF)) != byte) break;
      node ^= children(child);
      if ((child & has_value) == 0) continue;
      const size_t start = unit(node) & ~is_value;
      if (start >= replacements_.size()) {
        throw InputError("the tokenizer's precompiled_charsmap is damaged");
      }
      return decode_utf8(replacements_.c_str() + start);
    }
    return std::nullopt;
  }

  bool replace(TextView old, size_t most_bytes, std::vector<Edit>& edits) const {
    const std::string key = utf8_of(old);
    const auto replacement = key.size() <= most_bytes ? shortest_match(key) : std::nullopt;
    if (!replacement) return false;
    check_growth(old.size(), replacement->size());
    for (size_t i = 0; i < replacement->size(); ++i) {
      edits.push_back({(*replacement)[i], i < old.size() ? 1 : 0});
    }
    // As in the library, what is removed from the very start goes uncounted and shifts the offsets.
    if (old.size() > replacement->size() && !edits.empty()) {
      edits.back().replaces += static_cast<int32_t>(old.size() - replacement->size());
    }
    return true;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace

Normalizer make_precompiled_normalizer(const Spec& charsmap) { return CharsMap(charsmap); }

}  // namespace lockstep::text
