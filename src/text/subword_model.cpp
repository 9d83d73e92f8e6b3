#include "subword_model.hpp"

#include "lockstep/base/error.hpp"
#include "unicode.hpp"

namespace lockstep::text {
namespace {

using Maker = std::unique_ptr<SubwordModel> (*)(const Spec&, const Overrides&);

constexpr auto makers = std::to_array<std::pair<std::string_view, Maker>>(
    {{"BPE", make_bpe}, {"Unigram", make_unigram}, {"WordPiece", make_word_piece}});

// Older files, those of RoBERTa and BERT among them, do not name the type.
std::string type_of(const Spec& spec) {
  if (spec.has("type")) return spec["type"].string();
  if (spec.has("merges")) return "BPE";
  if (spec["vocab"].is_list()) return "Unigram";
  return spec.has("continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}

}  // namespace

SubwordModel::SubwordModel(const Spec& vocabulary) {
  std::vector<Trie::Entry> entries;
  const auto add = [&](const std::string& spelling, int32_t id) {
    if (id >= std::ssize(spellings_)) spellings_.resize(id + 1);
    spellings_[id] = spelling;
    entries.push_back({decode_utf8(spelling), id});
  };
  if (vocabulary.is_list()) {
    for (size_t id = 0; id < vocabulary.size(); ++id) {
      add(vocabulary.at(id).at(0).string(), static_cast<int32_t>(id));
    }
  } else {
    // Tokens are kept by id, so a few wild ids would take hundreds of megabytes.
    const int64_t most_ids = vocabulary.member_count() + 100'000;
    vocabulary.for_each_member([&](const std::string& spelling, const Spec& id) {
      if (id.id() >= most_ids) id.fail("more than 100,000 ids below this one have no token");
      add(spelling, id.id());
    });
  }
  if (entries.empty()) vocabulary.fail("the vocabulary is empty");
  trie_ = Trie(std::move(entries));
}

std::optional<int32_t> SubwordModel::find(std::string_view spelling) const {
  return trie_.find(decode_utf8(spelling));
}

int32_t SubwordModel::id_of(std::string_view spelling, const Spec& place) const {
  const auto id = find(spelling);
  if (!id) place.fail(fmt::format("'{}' is not in the vocabulary", spelling));
  return *id;
}

void SubwordModel::fail_without_unknown_token(const Char& character) {
  throw InputError("character {} is not in the vocabulary, and the tokenizer has no unknown token",
                   character.origin.begin + 1);
}

std::unique_ptr<SubwordModel> make_subword_model(const Spec& spec, const Overrides& overrides) {
  return spec.choose(type_of(spec), makers)(spec, overrides);
}

}  // namespace lockstep::text
