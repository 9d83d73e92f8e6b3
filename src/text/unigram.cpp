// Unigram: of all the ways to cut a word, the one whose tokens have the highest total score.
#include <charconv>
#include <cmath>

#include "subword_model.hpp"

namespace lockstep::text {
namespace {

// The `tokenizers` library reads a decimal as its digits over a power of ten, which rounds twice.
// That last bit settles ties, such as "-" "----" against "----" "-", so it is reproduced here.
double read_score(const Spec& spec) {
  const double score = spec.number();
  if (std::abs(score) < 1e-5 || std::abs(score) > 1e15) return score;
  std::array<char, 32> decimal{};
  const char* end = std::to_chars(decimal.data(), decimal.data() + decimal.size(), std::abs(score),
                                  std::chars_format::fixed)
                        .ptr;
  uint64_t digits = 0;
  double scale = 1;
  bool in_fraction = false;
  for (const char digit : std::string_view(decimal.data(), end)) {
    if (digit == '.') {
      in_fraction = true;
      continue;
    }
    digits = (digits * 10) + (digit - '0');
    if (in_fraction) scale *= 10;
  }
  return std::copysign(static_cast<double>(digits) / scale, score);
}

class Unigram : public SubwordModel {
 public:
  explicit Unigram(const Spec& spec) : SubwordModel(spec["vocab"]) {
    const Spec vocabulary = spec["vocab"];
    scores_.resize(vocabulary.size());
    for (size_t id = 0; id < scores_.size(); ++id) {
      scores_[id] = read_score(vocabulary.at(id).at(1));
    }
    constexpr double unknown_penalty = 10;
    unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
    if (const Spec unknown = spec["unk_id"]; !unknown.is_null()) {
      unknown_ = unknown.id();
      if (unknown_ >= std::ssize(scores_)) unknown.fail("this id is not in the vocabulary");
    }
  }

  void append_tokens(const Words& words, std::vector<Token>& tokens) const override {
    std::vector<Path> best;
    for (const Extent& extent : words.extents) {
      const TextView word = part_of(words.text, extent);
      find_best_paths(word, best);
      const auto first = std::ssize(tokens);
      for (size_t end = word.size(); end > 0; end -= best[end].last.length) {
        const auto [length, id] = best[end].last;
        const TextView piece = word.subspan(end - length, length);
        if (id == no_token) fail_without_unknown_token(piece.front());
        if (id == unknown_ && end < word.size() && tokens.back().id == unknown_) {
          tokens.back().origin.begin = piece.front().origin.begin;  // A run is one unknown token.
        } else {
          tokens.push_back({id, origin_of(piece)});
        }
      }
      std::reverse(tokens.begin() + first, tokens.end());
    }
  }

 private:
  static constexpr int32_t no_token = -1;

  struct Path {
    double score = 0;
    Trie::Match last;
  };

  // Viterbi: best[n] is the best way to cut the first n characters.
  void find_best_paths(TextView word, std::vector<Path>& best) const {
    best.assign(word.size() + 1, {});
    for (size_t begin = 0; begin < word.size(); ++begin) {
      const auto offer = [&](Trie::Match match, double score) {
        Path& path = best[begin + match.length];
        const double total = best[begin].score + score;
        if (path.last.length == 0 || total > path.score) path = {total, match};
      };
      bool character_is_known = false;
      trie().for_each_prefix(word.subspan(begin), [&](Trie::Match match) {
        offer(match, scores_[match.value]);
        character_is_known = character_is_known || match.length == 1;
      });
      if (!character_is_known) offer({1, unknown_}, unknown_score_);
    }
  }

  std::vector<double> scores_;
  double unknown_score_ = 0;
  int32_t unknown_ = no_token;
};

}  // namespace

std::unique_ptr<SubwordModel> make_unigram(const Spec& spec) {
  return std::make_unique<Unigram>(spec);
}

}  // namespace lockstep::text
