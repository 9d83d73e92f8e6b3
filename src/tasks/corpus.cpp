#include "lockstep/tasks/corpus.hpp"

#include <algorithm>

#include "indexed_pairs.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
#include "opennmt_files.hpp"
#include "vocabulary_choice.hpp"

namespace lockstep {
namespace {

constexpr int64_t largest_corpus_weight = 1'000'000;
constexpr int64_t largest_vocabulary_multiple = 1 << 16;

void check_corpus_options(const CorpusOptions& options) {
  const auto check = [](std::string_view name, int64_t value, int64_t least,
                        int64_t most = INT32_MAX) {
    if (value >= least && value <= most) return;
    throw InputError("{} is {}, and must be from {} to {}", name, value, least, format_count(most));
  };
  for (const auto& [side, name] : {std::pair{&options.source, "-src"}, {&options.target, "-tgt"}}) {
    check(fmt::format("{}_vocab_size", name), side->vocabulary_size, 0);
    check(fmt::format("{}_words_min_frequency", name), side->min_frequency, 0);
    check(fmt::format("{}_seq_length_trunc", name), side->cut_to.value_or(1), 1);
  }
  check("-vocab_size_multiple", options.vocabulary_multiple, 1, largest_vocabulary_multiple);
  for (const CorpusFiles& files : options.train) {
    check(fmt::format("the weight of {}", files.name), files.weight, 1, largest_corpus_weight);
  }
  if (options.prefix.empty() && options.train.empty()) {
    throw InputError("no data: give -train_src and -train_tgt, corpora under data:, or -data");
  }
  if (!options.prefix.empty() && is_there(options.prefix) && options.prefix.ends_with(".pt")) {
    throw InputError("-data {}: give the prefix that stands before .vocab.pt and .train.0.pt",
                     options.prefix);
  }
}

class CorpusIndexer {
 public:
  CorpusIndexer(const CorpusOptions& options, const Vocabularies& vocabularies, Log& log)
      : options_(options), vocabularies_(vocabularies), log_(log) {}

  IndexedPairs of_text(const CorpusFiles& files, const ParallelText& text, Split split) const {
    IndexedPairs pairs{files.name.empty() ? files.source : files.name, files.weight};
    pairs.tally = text.visit(options_, split, adding_to(pairs));
    check_tally(pairs, files.source);
    return pairs;
  }

  IndexedPairs of_shards(const CorpusFiles& files, const std::string& stem) const {
    const std::vector<fs::path> shards = find_shards(stem);
    if (shards.empty()) throw InputError("-data {}: there is no {}.0.pt", options_.prefix, stem);
    IndexedPairs pairs{files.name, files.weight};
    for (const fs::path& shard : shards) {
      log_.info("reading {}", shard.string());
      visit_shard(shard, adding_to(pairs), pairs.tally);
    }
    check_tally(pairs, shards.front());
    return pairs;
  }

 private:
  PairVisitor adding_to(IndexedPairs& pairs) const {
    return [&](WordSpan source, WordSpan target) {
      pairs.source.add(source, vocabularies_.source);
      pairs.target.add(target, vocabularies_.target);
    };
  }

  void check_tally(const IndexedPairs& pairs, const std::string& file) const {
    const PairTally& tally = pairs.tally;
    if (tally.empty > 0 && options_.empty_lines == EmptyLines::error) {
      throw InputError("{}: it has no words, and -skip_empty_level is error", tally.first_empty);
    }
    if (pairs.source.size() == 0) {
      throw InputError(
          "{}: there is no pair to use: {} have an empty side, and {} are longer than "
          "-src_seq_length or -tgt_seq_length",
          file, format_count(tally.empty), format_count(tally.too_long));
    }
    if (tally.empty > 0 && options_.empty_lines == EmptyLines::warning) {
      log_.warn("{}: it has no words; {} left out for an empty side", tally.first_empty,
                counted(tally.empty, "pair"));
    }
    if (tally.too_long > pairs.source.size()) {
      log_.warn(
          "{}: most pairs ({}) are left out as longer than -src_seq_length or -tgt_seq_length",
          file, format_count(tally.too_long));
    }
    warn_if_mostly_unknown(pairs.source, vocabularies_.source, "source", file);
    warn_if_mostly_unknown(pairs.target, vocabularies_.target, "target", file);
  }

  void warn_if_mostly_unknown(const IndexedSentences& side, const WordVocabulary& vocabulary,
                              std::string_view name, const std::string& file) const {
    const int64_t unknown = std::ranges::count(side.ids, vocabulary.unknown());
    if (2 * unknown <= std::ssize(side.ids)) return;
    log_.warn("{}: {} of its pairs' {} {} words are not in the vocabulary; is it the right one?",
              file, format_count(unknown), format_count(std::ssize(side.ids)), name);
  }

  const CorpusOptions& options_;
  const Vocabularies& vocabularies_;
  Log& log_;
};

}  // namespace

Corpus load_corpus(const CorpusOptions& options, const std::optional<Vocabularies>& known,
                   Log& log) {
  const Computing computing;
  check_corpus_options(options);
  const bool has_shards = !options.prefix.empty();
  const bool lower = options.lower || (known && known->lower);
  std::vector<ParallelText> texts;
  for (size_t i = 0; !has_shards && i < options.train.size(); ++i) {
    texts.emplace_back(options.train[i], lower);
  }
  Corpus corpus{known ? *known : choose_vocabularies(options, texts)};
  corpus.vocabularies.lower = corpus.vocabularies.lower || lower;
  const CorpusIndexer index(options, corpus.vocabularies, log);

  std::vector<IndexedPairs> validation;
  const std::string valid_stem = options.prefix + ".valid";
  if (options.validation && !options.validation->source.empty()) {
    const CorpusFiles& files = *options.validation;
    validation.push_back(index.of_text(files, {files, lower}, Split::validation));
  } else if (has_shards && !find_shards(valid_stem).empty()) {
    validation.push_back(index.of_shards({}, valid_stem));
  }
  if (!validation.empty()) {
    corpus.validation = mix_corpora(std::move(validation), corpus.vocabularies);
  }

  std::vector<IndexedPairs> training;
  for (const CorpusFiles& files :
       options.train.empty() ? std::vector<CorpusFiles>(1) : options.train) {
    const std::string stem =
        options.prefix + (files.name.empty() ? ".train" : ".train_" + files.name);
    training.push_back(has_shards ? index.of_shards(files, stem)
                                  : index.of_text(files, texts[training.size()], Split::train));
  }
  corpus.train = mix_corpora(std::move(training), corpus.vocabularies);
  return corpus;
}

}  // namespace lockstep
