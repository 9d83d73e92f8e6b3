#include "vocabulary_choice.hpp"

#include <charconv>
#include <unordered_map>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/data/text_file.hpp"
#include "opennmt_files.hpp"
#include "text_lines.hpp"

namespace lockstep {
namespace {

struct CountedWord {
  std::string word;
  int64_t count = 0;
};

// In the order in which they were first seen.
class WordCounts {
 public:
  void add(std::string_view word, int64_t count) {
    const auto [entry, is_new] = places_.try_emplace(std::string(word), words_.size());
    if (is_new) words_.push_back({entry->first});
    words_[entry->second].count += count;
  }
  void add(const WordCounts& other) {
    for (const auto& [word, count] : other.words_) add(word, count);
  }
  bool contains(std::string_view word) const { return places_.contains(std::string(word)); }
  const std::vector<CountedWord>& words() const { return words_; }

 private:
  std::vector<CountedWord> words_;
  std::unordered_map<std::string, size_t> places_;
};

bool is_pickled_vocabulary(const std::string& file) { return file.ends_with(".pt"); }

// A word a line, with or without its count. Words without one keep their order and pass the
// minimum.
WordCounts read_word_counts(const CorpusSideOptions& side) {
  if (!is_there(side.vocabulary)) {
    throw InputError(
        "{}: there is no such vocabulary; leave the option out to have one counted from the "
        "training text",
        side.vocabulary);
  }
  const std::string text = with_unix_line_ends(read_text_file(side.vocabulary));
  const std::vector<std::string_view> lines = all_lines(text);
  WordCounts counts;
  size_t columns = 0;
  for (int64_t i = 0; i < std::ssize(lines); ++i) {
    const std::vector<std::string_view> fields = split_words(lines[i]);
    if (fields.empty()) continue;
    if (columns == 0) columns = std::min<size_t>(fields.size(), 2);
    int64_t count = std::ssize(lines) - i + side.min_frequency;
    const std::string_view last = fields.back();
    const auto [end, failure] = columns == 1 ? std::from_chars_result{last.end()}
                                             : std::from_chars(last.begin(), last.end(), count);
    if (fields.size() != columns || end != last.end() || failure != std::errc() || count < 0 ||
        count > int64_t{1} << 48) {
      throw InputError("{}, line {}: expected {}", side.vocabulary, i + 1,
                       columns == 1 ? "one word, as on the first line" : "a word and its count");
    }
    if (!counts.contains(fields[0])) counts.add(fields[0], count);
  }
  if (counts.words().empty()) throw InputError("{}: it holds no words", side.vocabulary);
  return counts;
}

WordVocabulary choose_words(const WordCounts& counts, const CorpusSideOptions& side,
                            bool is_decoded, const CorpusOptions& options) {
  const bool is_version_3 = options.version_3_vocabularies;
  const bool keeps_order = is_version_3 && !side.vocabulary.empty();
  std::vector<CountedWord> candidates = counts.words();
  std::erase_if(candidates, [&](const auto& entry) { return entry.count < side.min_frequency; });
  if (!keeps_order) {
    std::ranges::sort(candidates, [](const CountedWord& a, const CountedWord& b) {
      return std::tie(b.count, a.word) < std::tie(a.count, b.word);
    });
  }
  std::vector<std::string> words{std::string(unknown_word), std::string(padding_word)};
  if (is_decoded || is_version_3) {
    words.insert(words.end(), {std::string(start_word), std::string(end_word)});
  }
  // Version 3 leaves a special word where the file has it.
  for (const std::string& special : std::vector(words)) {
    if (!keeps_order) {
      std::erase_if(candidates, [&](const auto& entry) { return entry.word == special; });
    } else if (std::ranges::count(candidates, special, &CountedWord::word) > 0) {
      std::erase(words, special);
    }
  }
  const int64_t limit = side.vocabulary_size + (is_version_3 ? 0 : std::ssize(words));
  for (CountedWord& entry : candidates) {
    if (side.vocabulary_size > 0 && std::ssize(words) >= limit) break;
    words.push_back(std::move(entry.word));
  }
  for (int filler = 0; std::ssize(words) % options.vocabulary_multiple != 0; ++filler) {
    words.push_back(fmt::format("{}{}", filler_word, filler));
  }
  return {std::move(words), side.vocabulary.empty() ? "the training text" : side.vocabulary};
}

Vocabularies read_pickled(const std::string& path) {
  const TorchFile file(path);
  return pickled_vocabularies(file, file.root());
}

}  // namespace

Vocabularies choose_vocabularies(const CorpusOptions& options,
                                 std::span<const ParallelText> training) {
  if (!options.prefix.empty()) return read_pickled(options.prefix + ".vocab.pt");
  CorpusSideOptions target = options.target;
  if (is_pickled_vocabulary(options.source.vocabulary) ||
      is_pickled_vocabulary(target.vocabulary)) {
    if (!target.vocabulary.empty() && target.vocabulary != options.source.vocabulary) {
      throw InputError("a .pt vocabulary holds both sides: give it as -src_vocab, with no other");
    }
    return read_pickled(options.source.vocabulary);
  }
  if (options.share_vocabulary && target.vocabulary.empty()) {
    target.vocabulary = options.source.vocabulary;
  }
  const bool counts_source = options.source.vocabulary.empty();
  const bool counts_target = target.vocabulary.empty();
  const bool ignores_target =
      options.share_vocabulary && options.version_3_vocabularies && !counts_source;
  WordCounts sources = counts_source ? WordCounts() : read_word_counts(options.source);
  WordCounts targets = counts_target || ignores_target ? WordCounts() : read_word_counts(target);
  for (const ParallelText& text :
       training.first(counts_source || counts_target ? training.size() : 0)) {
    text.visit(options, Split::train, [&](WordSpan source_words, WordSpan target_words) {
      for (const auto word : counts_source ? source_words : WordSpan()) sources.add(word, 1);
      for (const auto word : counts_target ? target_words : WordSpan()) targets.add(word, 1);
    });
  }
  if (!options.share_vocabulary) {
    return {choose_words(sources, options.source, false, options),
            choose_words(targets, target, true, options)};
  }
  sources.add(targets);
  const WordVocabulary shared = choose_words(sources, options.source, true, options);
  return {shared, shared};
}

}  // namespace lockstep
