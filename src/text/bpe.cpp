// Byte-pair encoding: joins neighbouring symbols, in the order that the merges were learned.
#include <fmt/core.h>

#include <queue>
#include <unordered_map>

#include "subword_model.hpp"

namespace lockstep::text {
namespace {

void refuse_other_variants(const Spec& spec) {
  const auto refuse_if = [&](bool used, std::string_view key) {
    if (used) spec.fail(fmt::format("BPE with {} is not supported; plain BPE is", key));
  };
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    refuse_if(!spec[key].is_null() && !spec[key].string().empty(), key);
  }
  refuse_if(!spec["dropout"].is_null() && spec["dropout"].number() != 0, "dropout");
  refuse_if(spec["ignore_merges"].flag().value_or(false), "ignore_merges");
}

// A merge is written as "left right" or as ["left", "right"].
std::pair<std::string, std::string> halves_of(const Spec& merge) {
  if (merge.is_list()) return {merge.at(0).string(), merge.at(1).string()};
  const std::string& both = merge.string();
  const size_t space = both.find(' ');
  if (space == std::string::npos) merge.fail("expected two tokens with a space between them");
  return {both.substr(0, space), both.substr(space + 1)};
}

class Bpe : public SubwordModel {
 public:
  explicit Bpe(const Spec& spec)
      : SubwordModel(spec["vocab"]), fuse_unknown_(spec["fuse_unk"].flag().value_or(false)) {
    if (const Spec unknown = spec["unk_token"]; !unknown.is_null()) {
      unknown_ = find(unknown.string());
    }
    const Spec list = spec["merges"];
    merges_.reserve(list.size());
    for (size_t rank = 0; rank < list.size(); ++rank) {
      const Spec merge = list.at(rank);
      if (merge.is_string() && merge.string().starts_with("#version")) continue;
      const auto [left, right] = halves_of(merge);
      merges_[pair_key(id_of(left, merge), id_of(right, merge))] = {static_cast<int32_t>(rank),
                                                                    id_of(left + right, merge)};
    }
  }

  void append_tokens(const Words& words, std::vector<Token>& tokens) const override {
    std::vector<Symbol> symbols;
    Candidates candidates;
    for (const Extent& word : words.extents) {
      spell_out(part_of(words.text, word), symbols);
      merge_all(symbols, candidates);
      for (int32_t i = 0; i < std::ssize(symbols); i = symbols[i].next) {
        tokens.push_back(symbols[i].token);
      }
    }
  }

 private:
  struct Merge {
    int32_t rank = 0;
    int32_t id = 0;
  };
  // An element of a linked list. `merge` joins it to the next; null if nothing does.
  struct Symbol {
    Token token;
    int32_t previous = 0;
    int32_t next = 0;
    const Merge* merge = nullptr;
  };
  // Rank and position, lowest first. A heap keeps a very long word from taking quadratic time.
  using Candidate = std::pair<int32_t, int32_t>;
  using Candidates = std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>>;

  static uint64_t pair_key(uint32_t left, uint32_t right) { return (uint64_t{left} << 32) | right; }

  void spell_out(TextView word, std::vector<Symbol>& symbols) const {
    symbols.clear();
    bool last_was_unknown = false;
    for (const Char& character : word) {
      const auto known = trie().find({&character.code, 1});
      const auto id = known ? known : unknown_;
      if (!id) fail_without_unknown_token(character);
      if (!known && last_was_unknown && fuse_unknown_) {
        symbols.back().token.origin.end = character.origin.end;
      } else {
        const auto position = static_cast<int32_t>(symbols.size());
        symbols.push_back({{*id, character.origin}, position - 1, position + 1});
      }
      last_was_unknown = !known;
    }
  }

  void merge_all(std::vector<Symbol>& symbols, Candidates& candidates) const {
    const auto count = static_cast<int32_t>(symbols.size());
    const auto consider = [&](int32_t position) {
      Symbol& left = symbols[position];
      left.merge = nullptr;
      if (left.next == count) return;
      const auto found = merges_.find(pair_key(left.token.id, symbols[left.next].token.id));
      if (found == merges_.end()) return;
      left.merge = &found->second;
      candidates.emplace(left.merge->rank, position);
    };
    for (int32_t position = 0; position < count; ++position) consider(position);
    while (!candidates.empty()) {
      const auto [rank, position] = candidates.top();
      candidates.pop();
      Symbol& left = symbols[position];
      if (left.merge == nullptr || left.merge->rank != rank) continue;  // Overtaken by a neighbour.
      Symbol& right = symbols[left.next];
      left.token = {left.merge->id, {left.token.origin.begin, right.token.origin.end}};
      left.next = right.next;
      right.merge = nullptr;
      if (left.next < count) symbols[left.next].previous = position;
      if (left.previous >= 0) consider(left.previous);
      consider(position);
    }
  }

  std::unordered_map<uint64_t, Merge> merges_;
  std::optional<int32_t> unknown_;
  bool fuse_unknown_;
};

}  // namespace

std::unique_ptr<SubwordModel> make_bpe(const Spec& spec) {
  refuse_other_variants(spec);
  return std::make_unique<Bpe>(spec);
}

}  // namespace lockstep::text
