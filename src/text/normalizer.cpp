#include "normalizer.hpp"

#include <algorithm>

#include "pattern.hpp"
#include "stages.hpp"
#include "unicode.hpp"

namespace lockstep::text {
namespace {

bool is_ascii(TextView text) {
  return std::ranges::all_of(text, [](const Char& character) { return character.code < 0x80; });
}

void remove_class(CharClass unwanted, Text& text) {
  std::erase_if(text, [&](const Char& character) { return is(unwanted, character.code); });
}

std::vector<Edit> decomposed(TextView text, bool compatibility) {
  std::vector<Edit> edits;
  edits.reserve(text.size());
  for (const Char& character : text) {
    if (!is(CharClass::normalizable, character.code)) {
      edits.push_back({character.code});
      continue;
    }
    int32_t replaces = 1;
    for (const char32_t part : decompose(character.code, compatibility)) {
      edits.push_back({part, std::exchange(replaces, 0)});
    }
  }
  const auto class_of = [](const Edit& edit) { return combining_class(edit.code); };
  for (auto run = edits.begin(); run != edits.end();) {
    const auto end = std::ranges::find(run + 1, edits.end(), 0, class_of);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, class_of);
    run = end;
  }
  return edits;
}

std::vector<Edit> composed(const std::vector<Edit>& parts) {
  std::vector<Edit> edits;
  std::optional<size_t> starter;
  for (const Edit& part : parts) {
    const int part_class = combining_class(part.code);
    const bool reaches_starter = starter && (*starter + 1 == edits.size() ||
                                             combining_class(edits.back().code) < part_class);
    if (reaches_starter) {
      Edit& base = edits[*starter];
      if (const auto composite = compose(base.code, part.code)) {
        base = {*composite, base.replaces + part.replaces};
        continue;
      }
    }
    if (part_class == 0) starter = edits.size();
    edits.push_back(part);
  }
  return edits;
}

void nfd(Text& text) {
  if (!is_ascii(text)) apply_edits(decomposed(text, false), text);
}

void nfkd(Text& text) {
  if (!is_ascii(text)) apply_edits(decomposed(text, true), text);
}

void nfc(Text& text) {
  if (!is_ascii(text)) apply_edits(composed(decomposed(text, false)), text);
}

void nfkc(Text& text) {
  if (!is_ascii(text)) apply_edits(composed(decomposed(text, true)), text);
}

void strip_accents(Text& text) { remove_class(CharClass::mark, text); }

void lowercase(Text& text) {
  constexpr char32_t dotted_capital_i = 0x130;
  constexpr char32_t dot_above = 0x307;
  Text lowered;
  lowered.reserve(text.size());
  for (const auto& [code, origin] : text) {
    lowered.push_back({to_lower(code), origin});
    if (code == dotted_capital_i) lowered.push_back({dot_above, origin});
  }
  text = std::move(lowered);
}

bool is_chinese(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  // The library begins CJK Extension E at 2B920, where Unicode has 2B820.
  return within(0x3400, 0x4DBF) || within(0x4E00, 0x9FFF) || within(0xF900, 0xFAFF) ||
         within(0x20000, 0x2A6DF) || within(0x2A700, 0x2B81F) || within(0x2B920, 0x2CEAF) ||
         within(0x2F800, 0x2FA1F);
}

void space_out_chinese(Text& text) {
  Text spaced;
  spaced.reserve(text.size());
  for (const Char& character : text) {
    if (is_chinese(character.code)) {
      spaced.insert(spaced.end(), {{' ', character.origin}, character, {' ', character.origin}});
    } else {
      spaced.push_back(character);
    }
  }
  text = std::move(spaced);
}

void clean(Text& text) {
  remove_class(CharClass::control, text);
  for (Char& character : text) {
    if (is_space(character.code)) character.code = ' ';
  }
}

Normalizer in_turn(std::vector<Normalizer> steps) {
  return [steps = std::move(steps)](Text& text) {
    const size_t before = text.size();
    for (const Normalizer& step : steps) {
      step(text);
      check_growth(before, text.size());
    }
  };
}

Normalizer make_bert(const Spec& spec, const Overrides& overrides) {
  const bool lower = overrides.lowercase.value_or(spec["lowercase"].flag().value_or(true));
  std::vector<Normalizer> steps;
  if (spec["clean_text"].flag().value_or(true)) steps.emplace_back(clean);
  if (overrides.split_chinese.value_or(spec["handle_chinese_chars"].flag().value_or(true))) {
    steps.emplace_back(space_out_chinese);
  }
  if (overrides.strip_accents.value_or(spec["strip_accents"].flag().value_or(lower))) {
    steps.emplace_back(nfd);
    steps.emplace_back([](Text& text) { remove_class(CharClass::nonspacing_mark, text); });
  }
  if (lower) steps.emplace_back(lowercase);
  return in_turn(std::move(steps));
}

Normalizer make_strip(const Spec& spec, const Overrides& /*overrides*/) {
  return [left = spec["strip_left"].flag().value_or(true),
          right = spec["strip_right"].flag().value_or(true)](Text& text) {
    while (right && !text.empty() && is_space(text.back().code)) text.pop_back();
    if (left) text.erase(text.begin(), std::ranges::find_if_not(text, is_space, &Char::code));
  };
}

Normalizer make_prepend(const Spec& spec, const Overrides& /*overrides*/) {
  return [prefix = aligned_text(spec["prepend"].string())](Text& text) {
    if (text.empty()) return;
    check_growth(text.size(), text.size() + prefix.size());
    const TokenSpan origin = text.front().origin;
    text.insert(text.begin(), prefix.begin(), prefix.end());
    for (size_t i = 0; i < prefix.size(); ++i) text[i].origin = origin;
  };
}

Normalizer make_replace(const Spec& spec, const Overrides& /*overrides*/) {
  return [pattern = make_pattern(spec["pattern"]),
          content = decode_utf8(spec["content"].string())](Text& text) {
    if (text.empty()) return;
    std::vector<Extent> matches;
    pattern(text, matches);
    Text replaced;
    size_t copied = 0;
    for (const Extent& match : matches) {
      while (copied < match.begin) replaced.push_back(text[copied++]);
      const int32_t start = text.front().origin.begin;
      const TokenSpan origin = match.end > 0 ? text[match.end - 1].origin : TokenSpan{start, start};
      for (const char32_t code : content) replaced.push_back({code, origin});
      copied = match.end;
      check_growth(text.size(), replaced.size());
    }
    while (copied < text.size()) replaced.push_back(text[copied++]);
    text = std::move(replaced);
  };
}

Normalizer make_precompiled(const Spec& spec, const Overrides& /*overrides*/) {
  return make_precompiled_normalizer(spec["precompiled_charsmap"]);
}

Normalizer make_sequence(const Spec& spec, const Overrides& overrides) {
  const std::vector<Spec> list = stages_in(spec, "normalizers");
  std::vector<Normalizer> steps(list.size());
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = make_normalizer(list.at(i), overrides);
  return in_turn(std::move(steps));
}

template <void (*step)(Text&)>
Normalizer make_plain(const Spec& /*spec*/, const Overrides& /*overrides*/) {
  return step;
}

using Maker = Normalizer (*)(const Spec&, const Overrides&);

constexpr auto makers = std::to_array<std::pair<std::string_view, Maker>>({
    {"BertNormalizer", make_bert},
    {"Lowercase", make_plain<lowercase>},
    {"NFC", make_plain<nfc>},
    {"NFD", make_plain<nfd>},
    {"NFKC", make_plain<nfkc>},
    {"NFKD", make_plain<nfkd>},
    {"Precompiled", make_precompiled},
    {"Prepend", make_prepend},
    {"Replace", make_replace},
    {"Sequence", make_sequence},
    {"Strip", make_strip},
    {"StripAccents", make_plain<strip_accents>},
});

}  // namespace

Normalizer make_normalizer(const Spec& spec, const Overrides& overrides) {
  if (spec.is_null()) return in_turn({});
  return spec.choose(spec["type"].string(), makers)(spec, overrides);
}

std::string normalized(std::string_view utf8, const Normalizer& normalize) {
  Text text = aligned_text(utf8);
  normalize(text);
  return utf8_of(text);
}

}  // namespace lockstep::text
