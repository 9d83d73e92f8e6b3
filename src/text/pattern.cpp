#include "pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "unicode.hpp"

namespace lockstep::text {
namespace {

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

MatchData make_match_data() { return {pcre2_match_data_create(1, nullptr), pcre2_match_data_free}; }

// By code point: the letters and numbers that are newer than the installed PCRE2's Unicode.
std::vector<bool> find_unknown_to_pcre2() {
  constexpr char32_t end = 0x40000;  // The planes above hold none.
  int error = 0;
  PCRE2_SIZE where = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> unassigned(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(R"(\p{Cn})"), PCRE2_ZERO_TERMINATED, PCRE2_UTF,
                    &error, &where, nullptr),
      pcre2_code_free);
  const MatchData data = make_match_data();
  std::vector<bool> unknown(end);
  std::string bytes;
  for (char32_t code = 0; code < end; ++code) {
    if (!is(CharClass::letter, code) && !is(CharClass::number, code)) continue;
    bytes.clear();
    append_utf8(code, bytes);
    unknown[code] = pcre2_match(unassigned.get(), reinterpret_cast<PCRE2_SPTR>(bytes.data()),
                                bytes.size(), 0, 0, data.get(), nullptr) > 0;
  }
  return unknown;
}

// A character that PCRE2 puts in the class in which the library puts `code`.
char32_t stand_in(char32_t code) {
  constexpr char32_t first_recent = 0x800;
  constexpr char32_t mongolian_separator = 0x180E;  // A space to PCRE2 alone.
  if (code < first_recent) return code;
  if (code == mongolian_separator) return U'\u2060';
  static const std::vector<bool> unknown = find_unknown_to_pcre2();
  if (code >= unknown.size() || !unknown[code]) return code;
  return is(CharClass::letter, code) ? U'\U00010000' : U'\U000104A0';
}

class Regex {
 public:
  Regex(const Spec& source, uint32_t options)
      : source_(source.string()),
        uses_classes_((options & PCRE2_UCP) != 0 && (source_.find("\\p{") != std::string::npos ||
                                                     source_.find("\\s") != std::string::npos)) {
    int error = 0;
    PCRE2_SIZE where = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source_.data()), source_.size(),
                              options | PCRE2_UTF, &error, &where, nullptr),
                pcre2_code_free);
    if (!code_) source.fail(fmt::format("{} at byte {}", pcre2_message(error), where));
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // If this fails, PCRE2 interprets.
  }

  void operator()(TextView text, std::vector<Extent>& matches) const {
    std::string bytes;
    std::vector<size_t> starts;  // Of each character, and of the end.
    for (const Char& character : text) {
      starts.push_back(bytes.size());
      append_utf8(uses_classes_ ? stand_in(character.code) : character.code, bytes);
    }
    starts.push_back(bytes.size());
    const auto position = [&](size_t byte) -> size_t {
      return std::ranges::lower_bound(starts, byte) - starts.begin();
    };

    const MatchData data = make_match_data();
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());
    size_t last_end = SIZE_MAX;
    for (size_t from = 0; from <= text.size() && search(bytes, starts[from], data.get());) {
      const Extent match{position(found[0]), position(found[1])};
      // An empty match does not count where the last match ended.
      if (match.begin == match.end && match.end == last_end) {
        ++from;
        continue;
      }
      matches.push_back(match);
      from = last_end = match.end;
    }
  }

 private:
  bool search(const std::string& bytes, size_t from, pcre2_match_data* data) const {
    const auto match = [&](uint32_t options) {
      return pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(bytes.data()), bytes.size(),
                         from, options | PCRE2_NO_UTF_CHECK, data, nullptr);
    };
    int result = match(0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
      throw InputError("the tokenizer's pattern '{}' failed: {}", source_, pcre2_message(result));
    }
    return result >= 0;
  }

  std::string source_;
  bool uses_classes_;
  std::shared_ptr<pcre2_code> code_;
};

}  // namespace

Pattern make_pattern(const Spec& spec) {
  if (spec.has("String")) return Regex(spec["String"], PCRE2_LITERAL);
  // The files are written for Oniguruma, where ^ and $ match at every line.
  return Regex(spec["Regex"], PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C);
}

}  // namespace lockstep::text
