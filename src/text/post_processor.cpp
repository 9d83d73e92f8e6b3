#include "post_processor.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep::text {

PostProcessor::PostProcessor(const Spec& spec, const Overrides& overrides,
                             int64_t vocabulary_size) {
  if (!spec.is_null()) read(spec, overrides);
  for (const Layout* layout : {&single_, &pair_}) {
    for (const Slot& slot : *layout) {
      if (slot.id < vocabulary_size) continue;
      spec.fail(fmt::format("the special token's id {} is not in the vocabulary", slot.id));
    }
  }
}

PostProcessor::PostProcessor(Framing framing, std::optional<int32_t> opening,
                             std::optional<int32_t> closing) {
  const auto framed = [&](int8_t sequence, int32_t type_id, Layout layout) {
    if (framing.opens && opening) layout.push_back({special, type_id, *opening});
    layout.push_back({sequence, type_id});
    if (framing.closes && closing) layout.push_back({special, type_id, *closing});
    return layout;
  };
  single_ = framed(0, 0, {});
  pair_ = framed(1, framing.second_type_id, single_);
}

void PostProcessor::read(const Spec& spec, const Overrides& overrides) {
  using Reader = void (PostProcessor::*)(const Spec&, const Overrides&);
  constexpr auto readers = std::to_array<std::pair<std::string_view, Reader>>({
      {"BertProcessing", &PostProcessor::read_bert},
      {"ByteLevel", &PostProcessor::read_trimming},
      {"RobertaProcessing", &PostProcessor::read_roberta},
      {"Sequence", &PostProcessor::read_sequence},
      {"TemplateProcessing", &PostProcessor::read_template},
  });
  (this->*spec.choose(spec["type"].string(), readers))(spec, overrides);
}

void PostProcessor::read_bert(const Spec& spec, const Overrides& /*overrides*/) {
  const Slot cls{.id = spec["cls"].at(1).id()};
  const Slot sep{.id = spec["sep"].at(1).id()};
  set_layouts(
      spec, {cls, {.sequence = 0}, sep},
      {cls, {.sequence = 0}, sep, {.sequence = 1, .type_id = 1}, {.type_id = 1, .id = sep.id}});
}

void PostProcessor::read_roberta(const Spec& spec, const Overrides& overrides) {
  const Slot cls{.id = spec["cls"].at(1).id()};
  const Slot sep{.id = spec["sep"].at(1).id()};
  read_trimming(spec, overrides);
  set_layouts(spec, {cls, {.sequence = 0}, sep},
              {cls, {.sequence = 0}, sep, sep, {.sequence = 1}, sep});
}

void PostProcessor::read_template(const Spec& spec, const Overrides& /*overrides*/) {
  set_layouts(spec, read_layout(spec["single"], spec["special_tokens"], false),
              read_layout(spec["pair"], spec["special_tokens"], true));
}

void PostProcessor::read_trimming(const Spec& spec, const Overrides& overrides) {
  if (!overrides.trim_offsets.value_or(spec["trim_offsets"].flag().value_or(true))) return;
  if (trim_offsets_) spec.fail("only one post-processor may trim offsets");
  trim_offsets_ = true;
  prefix_space_is_added_ =
      overrides.add_prefix_space.value_or(spec["add_prefix_space"].flag().value_or(true));
}

void PostProcessor::read_sequence(const Spec& spec, const Overrides& overrides) {
  const Spec list = spec["processors"];
  for (size_t i = 0; i < list.size(); ++i) read(list.at(i), overrides);
}

PostProcessor::Layout PostProcessor::read_layout(const Spec& pieces, const Spec& special_tokens,
                                                 bool is_pair) {
  Layout layout;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const bool is_text = pieces.at(i).has("Sequence");
    const Spec piece = pieces.at(i)[is_text ? "Sequence" : "SpecialToken"];
    const std::string name = piece["id"].string();
    const int32_t type_id = piece["type_id"].id();
    if (!is_text) {
      const Spec ids = special_tokens[name]["ids"];
      for (size_t j = 0; j < ids.size(); ++j) layout.push_back({special, type_id, ids.at(j).id()});
    } else if (name == "A" || (name == "B" && is_pair)) {
      layout.push_back({static_cast<int8_t>(name == "B"), type_id});
    } else {
      piece.fail(fmt::format("there is no text '{}' here", name));
    }
    if (layout.size() > 1000) pieces.fail("it adds more than 1,000 tokens");
  }
  return layout;
}

void PostProcessor::set_layouts(const Spec& spec, Layout single, Layout pair) {
  if (std::exchange(has_own_layouts_, true)) {
    spec.fail("only one post-processor may add special tokens");
  }
  single_ = std::move(single);
  pair_ = std::move(pair);
}

TokenSpan PostProcessor::trimmed(const Encoding& encoding, size_t index) const {
  TokenSpan span = encoding.offsets[index];
  if (!trim_offsets_) return span;
  auto [leading, trailing] = encoding.margins.at(index);
  // A space that the tokenizer put in front is not in the text. The library takes the first token
  // of any window for such a one.
  if (prefix_space_is_added_ && leading == 1 && (index == 0 || span.begin == 0)) leading = 0;
  span.begin = std::min(span.begin + leading, span.end);
  if (span.end >= trailing) span.end = std::max(span.end - trailing, span.begin);
  return span;
}

Encoding PostProcessor::apply(const Encoding& first, const Encoding* second,
                              bool with_specials) const {
  const Layout& layout = second != nullptr ? pair_ : single_;
  const size_t room = layout.size() + first.size() + (second != nullptr ? second->size() : 0);
  Encoding joined;
  joined.ids.reserve(room);
  joined.offsets.reserve(room);
  joined.type_ids.reserve(room);
  joined.sequence_ids.reserve(room);
  for (const Slot& slot : layout) {
    if (slot.sequence != special) {
      const Encoding& part = slot.sequence == 1 && second != nullptr ? *second : first;
      joined.ids.insert(joined.ids.end(), part.ids.begin(), part.ids.end());
      for (size_t i = 0; i < part.ids.size(); ++i) joined.offsets.push_back(trimmed(part, i));
    } else if (with_specials) {
      joined.ids.push_back(slot.id);
      joined.offsets.emplace_back();
    }
    joined.type_ids.resize(joined.ids.size(), slot.type_id);
    joined.sequence_ids.resize(joined.ids.size(), slot.sequence);
  }
  joined.margins.resize(joined.ids.size());
  return joined;
}

int64_t PostProcessor::specials_in_pair() const {
  return std::ranges::count(pair_, special, &Slot::sequence);
}

std::optional<int32_t> PostProcessor::opening_id() const {
  if (single_.empty() || single_.front().sequence != special) return std::nullopt;
  return single_.front().id;
}

}  // namespace lockstep::text
