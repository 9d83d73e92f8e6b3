#include "indexed_pairs.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// An epoch's order takes eight bytes a pair on every rank.
constexpr int64_t most_mixed_pairs = int64_t{1} << 28;

std::string describe_side(const IndexedSentences& side, std::string_view name,
                          const WordVocabulary& vocabulary) {
  const auto unknown = static_cast<double>(std::ranges::count(side.ids, vocabulary.unknown()));
  return fmt::format("{} {} words ({:.1f}% unknown)", format_count(std::ssize(side.ids)), name,
                     100 * unknown / static_cast<double>(side.ids.size()));
}

std::string describe_pairs(const IndexedPairs& pairs, const Vocabularies& vocabularies) {
  std::string text = fmt::format("{} of {} and {}", counted(pairs.source.size(), "pair"),
                                 describe_side(pairs.source, "source", vocabularies.source),
                                 describe_side(pairs.target, "target", vocabularies.target));
  for (const auto& [count, fate] : {std::pair{pairs.tally.cut, "cut"},
                                    {pairs.tally.too_long, "left out as too long"},
                                    {pairs.tally.empty, "left out as empty"}}) {
    if (count > 0) text += fmt::format(", {} {}", format_count(count), fate);
  }
  return text;
}

class MixedCorpora final : public Dataset {
 public:
  MixedCorpora(std::vector<IndexedPairs> corpora, Vocabularies vocabularies)
      : corpora_(std::move(corpora)),
        vocabularies_(std::move(vocabularies)),
        start_(vocabularies_.target.start()),
        end_(vocabularies_.target.end()) {
    if (corpora_.size() == 1) corpora_.front().weight = 1;
    int64_t pairs = 0;
    for (const IndexedPairs& corpus : corpora_) {
      turns_ = std::max(turns_, ceil_div(corpus.source.size(), corpus.weight));
      turn_ += corpus.weight;
      pairs += corpus.source.size();
    }
    if (size() > std::max(2 * pairs, most_mixed_pairs)) {
      throw InputError(
          "with these weights, {} pairs would pass before each of the {} has been seen once; "
          "bring the weights nearer to the corpora's sizes",
          format_count(size()), format_count(pairs));
    }
  }

  int64_t size() const override { return turns_ * turn_; }
  int64_t tokens(int64_t id) const override { return std::ssize(pair(id).first) + targets(id); }
  int64_t target_tokens(int64_t id) const override { return targets(id); }
  int64_t targets(int64_t id) const override { return std::ssize(pair(id).second) + 1; }

  Batch batch(std::span<const int64_t> ids) const override {
    Batch result{.example_ids = {ids.begin(), ids.end()}};
    for (const int64_t id : ids) {
      const auto [source, target] = pair(id);
      result.tokens.insert(result.tokens.end(), source.begin(), source.end());
      result.offsets.push_back(static_cast<int32_t>(result.tokens.size()));
      result.target_tokens.push_back(start_);
      result.target_tokens.insert(result.target_tokens.end(), target.begin(), target.end());
      result.target_offsets.push_back(static_cast<int32_t>(result.target_tokens.size()));
      result.labels.insert(result.labels.end(), target.begin(), target.end());
      result.labels.push_back(end_);
    }
    result.token_types.resize(result.tokens.size());
    return result;
  }

  std::string describe() const override {
    if (corpora_.size() == 1) return describe_pairs(corpora_.front(), vocabularies_);
    std::string text = fmt::format("{} an epoch", counted(size(), "pair"));
    for (const IndexedPairs& corpus : corpora_) {
      text += fmt::format("; {} (weight {}): {}", corpus.name, corpus.weight,
                          describe_pairs(corpus, vocabularies_));
    }
    return text;
  }

  std::vector<std::string> metric_names() const override { return {"perplexity", "accuracy"}; }
  // As OpenNMT gives them: the first has a ceiling, and the second is in percent.
  Metrics metrics_of_loss(double loss) const override {
    return {{"perplexity", std::exp(std::min(loss, 100.0))}};
  }
  Metrics metrics_of_accuracy(double share) const override { return {{"accuracy", 100 * share}}; }
  Metrics score(const Outputs& /*outputs*/, const fs::path& /*folder*/,
                const std::string& /*prefix*/) const override {
    return {};
  }

 private:
  std::pair<std::span<const int32_t>, std::span<const int32_t>> pair(int64_t id) const {
    auto corpus = corpora_.begin();
    int64_t in_turn = id % turn_;
    for (; in_turn >= corpus->weight; ++corpus) in_turn -= corpus->weight;
    const int64_t index = ((id / turn_ * corpus->weight) + in_turn) % corpus->source.size();
    return {corpus->source[index], corpus->target[index]};
  }

  std::vector<IndexedPairs> corpora_;
  Vocabularies vocabularies_;
  int32_t start_;
  int32_t end_;
  int64_t turns_ = 0;
  int64_t turn_ = 0;  // Pairs in one turn of all corpora.
};

}  // namespace

void IndexedSentences::add(WordSpan words, const WordVocabulary& vocabulary) {
  for (const std::string_view word : words) ids.push_back(vocabulary.id(word));
  offsets.push_back(std::ssize(ids));
}

std::unique_ptr<Dataset> mix_corpora(std::vector<IndexedPairs> corpora,
                                     const Vocabularies& vocabularies) {
  return std::make_unique<MixedCorpora>(std::move(corpora), vocabularies);
}

}  // namespace lockstep
