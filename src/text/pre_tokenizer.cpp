#include "pre_tokenizer.hpp"

#include <algorithm>

#include "metaspace.hpp"
#include "pattern.hpp"
#include "stages.hpp"
#include "unicode.hpp"

namespace lockstep::text {
namespace {

// What becomes of the delimiters that a word is cut at.
enum class Delimiters : uint8_t { removed, isolated, with_previous, with_next, contiguous };

Delimiters read_delimiters(const Spec& spec) {
  constexpr auto names = std::to_array<std::pair<std::string_view, Delimiters>>({
      {"Removed", Delimiters::removed},
      {"Isolated", Delimiters::isolated},
      {"MergedWithPrevious", Delimiters::with_previous},
      {"MergedWithNext", Delimiters::with_next},
      {"Contiguous", Delimiters::contiguous},
  });
  return spec.choose(spec.string(), names);
}

bool joins(Delimiters delimiters, bool left_is_delimiter, bool right_is_delimiter) {
  switch (delimiters) {
    case Delimiters::with_previous:
      return right_is_delimiter && !left_is_delimiter;
    case Delimiters::with_next:
      return left_is_delimiter && !right_is_delimiter;
    case Delimiters::contiguous:
      return left_is_delimiter == right_is_delimiter;
    default:
      return false;
  }
}

// The delimiters are the matches or, with `invert`, what lies between them.
PreTokenizer split(Pattern pattern, Delimiters delimiters, bool invert = false) {
  return [pattern = std::move(pattern), delimiters, invert](Words& words) {
    std::vector<Extent> parts;
    std::vector<Extent> matches;
    for (const Extent& word : words.extents) {
      size_t done = word.begin;
      bool any = false;
      bool last_was_delimiter = false;
      const auto take = [&](size_t end, bool is_delimiter) {
        if (any && joins(delimiters, last_was_delimiter, is_delimiter)) {
          parts.back().end = end;
        } else if (!is_delimiter || delimiters != Delimiters::removed) {
          parts.push_back({done, end});
        }
        any = true;
        last_was_delimiter = is_delimiter;
        done = end;
      };
      matches.clear();
      pattern(part_of(words.text, word), matches);
      for (const Extent& match : matches) {
        if (done < word.begin + match.begin) take(word.begin + match.begin, invert);
        take(word.begin + match.end, !invert);
      }
      if (done < word.end) take(word.end, invert);
    }
    std::erase_if(parts, [](const Extent& part) { return part.begin == part.end; });
    words.extents = std::move(parts);
  };
}

// Replaces each word by what `append(word, text)` adds to the new text.
template <class Append>
PreTokenizer rewrite(Append append) {
  return [append](Words& words) {
    Text rewritten;
    rewritten.reserve(words.text.size() + words.extents.size());
    for (Extent& word : words.extents) {
      const size_t begin = rewritten.size();
      append(part_of(words.text, word), rewritten);
      word = {begin, rewritten.size()};
    }
    words.text = std::move(rewritten);
  };
}

PreTokenizer in_turn(std::vector<PreTokenizer> steps) {
  return [steps = std::move(steps)](Words& words) {
    const size_t before = words.text.size();
    for (const PreTokenizer& step : steps) {
      step(words);
      check_growth(before, words.text.size());
    }
  };
}

template <class Predicate>
Pattern each_character(Predicate wanted) {
  return [wanted](TextView text, std::vector<Extent>& matches) {
    for (size_t i = 0; i < text.size(); ++i) {
      if (wanted(text[i].code)) matches.push_back({i, i + 1});
    }
  };
}

Pattern each_of(CharClass wanted) {
  return each_character([wanted](char32_t code) { return is(wanted, code); });
}

// The end of the run of characters from `begin` on to which `kind_of` gives one answer.
template <class KindOf>
size_t end_of_run(TextView text, size_t begin, KindOf kind_of) {
  const auto kind = kind_of(text[begin].code);
  size_t end = begin + 1;
  while (end < text.size() && kind_of(text[end].code) == kind) ++end;
  return end;
}

// GPT-2's pattern, written out because PCRE2's letters and spaces are not quite the library's:
//   's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
size_t end_of_gpt2_word(TextView text, size_t begin) {
  const auto kind_of = [](char32_t code) {
    for (const CharClass kind : {CharClass::letter, CharClass::space, CharClass::number}) {
      if (is(kind, code)) return kind;
    }
    return CharClass::punctuation;
  };
  const TextView rest = text.subspan(begin + 1);
  if (text[begin].code == '\'') {
    for (const std::u32string_view ending : {U"s", U"t", U"re", U"ve", U"m", U"ll", U"d"}) {
      if (ending.size() <= rest.size() &&
          std::ranges::equal(rest.first(ending.size()), ending, {}, &Char::code)) {
        return begin + 1 + ending.size();
      }
    }
  }
  if (text[begin].code == ' ' && !rest.empty() && !is_space(rest[0].code)) ++begin;
  const size_t end = end_of_run(text, begin, kind_of);
  const bool leaves_a_space = is_space(text[begin].code) && end < text.size() && end - begin > 1;
  return leaves_a_space ? end - 1 : end;
}

void find_gpt2_words(TextView text, std::vector<Extent>& matches) {
  for (size_t begin = 0; begin < text.size(); begin = matches.back().end) {
    matches.push_back({begin, end_of_gpt2_word(text, begin)});
  }
}

void append_with_space(TextView word, Text& text) {
  if (word.front().code != ' ') text.push_back({' ', word.front().origin});
  text.insert(text.end(), word.begin(), word.end());
}

void append_as_bytes(TextView word, Text& text) {
  std::string bytes;
  for (const auto& [code, origin] : word) {
    if (code < 0x80) {
      text.push_back({byte_symbol(code), origin});
      continue;
    }
    bytes.clear();
    append_utf8(code, bytes);
    for (const uint8_t byte : bytes) text.push_back({byte_symbol(byte), origin});
  }
}

PreTokenizer make_byte_level(const Spec& spec, const Overrides& overrides) {
  std::vector<PreTokenizer> steps;
  if (overrides.add_prefix_space.value_or(spec["add_prefix_space"].flag().value_or(true))) {
    steps.push_back(rewrite(append_with_space));
  }
  if (spec["use_regex"].flag().value_or(true)) {
    steps.push_back(split(find_gpt2_words, Delimiters::isolated));
  }
  steps.push_back(rewrite(append_as_bytes));
  return in_turn(std::move(steps));
}

PreTokenizer make_metaspace(const Spec& spec, const Overrides& overrides) {
  using Prepend = Metaspace::Prepend;
  const Metaspace metaspace = read_metaspace(spec, overrides);
  const char32_t marker = metaspace.marker;
  PreTokenizer mark = rewrite([marker, prepend = metaspace.prepend](TextView word, Text& text) {
    const Char& first = word.front();
    const bool wanted =
        prepend == Prepend::always || (prepend == Prepend::first && first.origin.begin == 0);
    if (wanted && first.code != ' ' && first.code != marker) text.push_back({marker, first.origin});
    for (const auto& [code, origin] : word) text.push_back({code == ' ' ? marker : code, origin});
  });
  if (!spec["split"].flag().value_or(true)) return mark;
  const auto is_marker = [marker](char32_t code) { return code == marker; };
  return in_turn({mark, split(each_character(is_marker), Delimiters::with_next)});
}

PreTokenizer make_whitespace_split(const Spec& /*spec*/, const Overrides& /*overrides*/) {
  return split(each_of(CharClass::space), Delimiters::removed);
}

PreTokenizer make_whitespace(const Spec& spec, const Overrides& overrides) {
  return in_turn({make_whitespace_split(spec, overrides),
                  split(each_of(CharClass::word), Delimiters::contiguous)});
}

PreTokenizer make_bert(const Spec& spec, const Overrides& overrides) {
  return in_turn({make_whitespace_split(spec, overrides),
                  split(each_of(CharClass::punctuation), Delimiters::isolated)});
}

PreTokenizer make_punctuation(const Spec& spec, const Overrides& /*overrides*/) {
  return split(each_of(CharClass::punctuation),
               spec.has("behavior") ? read_delimiters(spec["behavior"]) : Delimiters::isolated);
}

PreTokenizer make_digits(const Spec& spec, const Overrides& /*overrides*/) {
  // This stage of the library knows Unicode 17's numerals, which its regular expressions do not.
  const auto is_digit = [](char32_t code) {
    return is(CharClass::number, code) || (code >= 0x11DE0 && code <= 0x11DE9) ||
           (code >= 0x16FF4 && code <= 0x16FF6);
  };
  const bool one_by_one = spec["individual_digits"].flag().value_or(false);
  return split(each_character(is_digit),
               one_by_one ? Delimiters::isolated : Delimiters::contiguous);
}

PreTokenizer make_split(const Spec& spec, const Overrides& /*overrides*/) {
  return split(make_pattern(spec["pattern"]), read_delimiters(spec["behavior"]),
               spec["invert"].flag().value_or(false));
}

PreTokenizer make_sequence(const Spec& spec, const Overrides& overrides) {
  const std::vector<Spec> list = stages_in(spec, "pretokenizers");
  std::vector<PreTokenizer> steps(list.size());
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = make_pre_tokenizer(list.at(i), overrides);
  return in_turn(std::move(steps));
}

using Maker = PreTokenizer (*)(const Spec&, const Overrides&);

constexpr auto makers = std::to_array<std::pair<std::string_view, Maker>>({
    {"BertPreTokenizer", make_bert},
    {"ByteLevel", make_byte_level},
    {"Digits", make_digits},
    {"Metaspace", make_metaspace},
    {"Punctuation", make_punctuation},
    {"Sequence", make_sequence},
    {"Split", make_split},
    {"Whitespace", make_whitespace},
    {"WhitespaceSplit", make_whitespace_split},
});

}  // namespace

PreTokenizer make_pre_tokenizer(const Spec& spec, const Overrides& overrides) {
  if (spec.is_null()) return in_turn({});
  return spec.choose(spec["type"].string(), makers)(spec, overrides);
}

}  // namespace lockstep::text
