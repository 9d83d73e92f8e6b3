#include "translation.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "generated_text.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/text_file.hpp"
#include "lockstep/scores/text_scores.hpp"
#include "lockstep/text/utf8.hpp"
#include "translator_inputs.hpp"

namespace lockstep {
namespace {

std::vector<std::string> lines_of_file(const std::string& file) {
  const std::string contents = read_text_file(file);
  // As in training, a carriage return ends a line only in a file with no line feed.
  std::istringstream text(contents.find('\n') == std::string::npos ? with_unix_line_ends(contents)
                                                                   : contents);
  std::vector<std::string> lines;
  while (std::getline(text, lines.emplace_back())) {
    if (lines.back().ends_with('\r')) lines.back().pop_back();
  }
  lines.pop_back();
  return lines;
}

}  // namespace

SearchOptions translation_search(const GenerateOptions& options, const ModelInputs& inputs,
                                 std::vector<std::string>& notes) {
  const WordVocabulary& words = inputs.translator->vocabularies.target;
  const Json defaults{{"num_beams", 5},
                      {"max_new_tokens", 100},
                      {"length_penalty", 0},
                      {"top_k", 0},
                      {"eos_token_id", words.end()}};
  const NamedFile file{"generation_config.json", defaults.dump()};
  SearchOptions search = settle_search(options.search, {&file, 1}, notes);
  const TranslationOptions flags = options.translation.value_or(TranslationOptions{});
  search.opennmt = flags.search;
  if (flags.ban_unknown) search.banned_tokens = {words.unknown()};
  if (flags.search.n_best > search.num_beams) {
    throw InputError("-n_best {} needs a -beam_size of at least that", flags.search.n_best);
  }
  if (options.search.contains("early_stopping")) {
    notes.emplace_back(
        "--early_stopping has no effect here: a translator's search has its own rule");
  }
  return search;
}

Translation::Translation(const GenerateOptions& options, const ModelInputs& inputs)
    : options_(options),
      flags_(options.translation.value_or(TranslationOptions{})),
      words_(inputs.translator->vocabularies) {
  const PromptOptions& prompts = options.prompts;
  if (prompts.chat || prompts.source_prefix || prompts.max_source_length) {
    throw InputError(
        "a translator takes plain sentences: no --chat, prefix or limit on the source");
  }
  if (prompts.prompt && mended_utf8(*prompts.prompt) != *prompts.prompt) {
    throw InputError("--prompt: this is not UTF-8");
  }
  lines_ = prompts.prompt ? std::vector{*prompts.prompt} : lines_of_file(prompts.input_file);
  const std::string origin = prompts.prompt ? "--prompt" : prompts.input_file;
  const ModelLimits& limits = inputs.model.limits;
  for (size_t line = 0; line < lines_.size(); ++line) {
    PromptRow row{fmt::format("{}, line {}", origin, line + 1),
                  line,
                  {limits.decoder_start},
                  words_.encode_source(lines_[line])};
    if (std::ssize(row.source) > limits.positions) {
      throw InputError("{}: it has {} words, and the model takes {}", row.place, row.source.size(),
                       limits.positions);
    }
    if (!row.source.empty()) rows_.push_back(std::move(row));
  }
  if (rows_.empty()) throw InputError("{}: it has no words to translate", origin);
  if (flags_.replace_unknown && !flags_.phrase_table.empty())
    read_phrase_table(flags_.phrase_table);
  if (flags_.references.empty()) return;
  references_ = lines_of_file(flags_.references);
  if (references_.size() != lines_.size()) {
    throw InputError("{} has {}, but {} has {}", origin, counted(std::ssize(lines_), "line"),
                     flags_.references, format_count(std::ssize(references_)));
  }
}

void Translation::read_phrase_table(const std::string& file) {
  constexpr std::string_view bars = "|||";
  for (int64_t number = 0; const std::string& line : lines_of_file(file)) {
    ++number;
    if (split_words(line).empty()) continue;
    const size_t at = line.find(bars);
    const auto source = split_words(std::string_view(line).substr(0, at));
    if (source.empty() || at == std::string::npos || at != line.rfind(bars)) {
      throw InputError("{}, line {}: expected WORD|||TRANSLATION", file, number);
    }
    if (source.size() > 1) continue;  // Only single words are looked up.
    const std::string_view target = std::string_view(line).substr(at + bars.size());
    phrases_[std::string(source.front())] = fmt::to_string(fmt::join(split_words(target), " "));
  }
  if (phrases_.empty()) throw InputError("{}: it has no line WORD|||TRANSLATION", file);
}

std::string Translation::text_of(const Generated& result, const std::string& line) const {
  const std::vector<std::string_view> source = split_words(line);
  std::vector<std::string_view> words;
  for (size_t i = 0; i < result.tokens.size() && result.tokens[i] != words_.target.end(); ++i) {
    std::string_view word = words_.target.word(result.tokens[i]);
    if (flags_.replace_unknown && word == unknown_word) {
      word = source.at(result.attended.at(i));
      if (const auto phrase = phrases_.find(word); phrase != phrases_.end()) word = phrase->second;
    }
    words.push_back(word);
  }
  return fmt::to_string(fmt::join(words, " "));
}

void Translation::write(std::span<const Generated> results, Log& log) const {
  const Generated nothing{.ending = Ending::eos};
  std::vector<const Generated*> by_line(lines_.size(), &nothing);
  for (size_t i = 0; i < rows_.size(); ++i) by_line[rows_[i].input.get<size_t>()] = &results[i];

  std::vector<std::string> best;
  std::string text;
  std::string json;
  for (size_t line = 0; line < lines_.size(); ++line) {
    const Generated& first = *by_line[line];
    best.push_back(text_of(first, lines_[line]));
    if (flags_.verbose) {
      log.info("SENT {0}: {1}\nPRED {0}: {2}\nPRED SCORE: {3:.4f}", line + 1, lines_[line],
               best.back(), first.score);
    }
    // Every line gets as many, so that the file can be read in blocks.
    for (int64_t place = -1; place + 1 < flags_.search.n_best; ++place) {
      const bool is_found = place >= 0 && place < std::ssize(first.runners_up);
      const Generated& result = is_found ? first.runners_up[place] : first;
      const std::string words = text_of(result, lines_[line]);
      text += words + (flags_.with_score ? fmt::format("\t{}\n", result.score) : "\n");
      if (options_.output_file.empty()) continue;
      Json row = json_of_result(line, lines_[line], result, words);
      row["score"] = result.score;
      row["attended"] = result.attended;
      json += row.dump() + "\n";
    }
  }
  if (!options_.output_file.empty()) write_output(options_.output_file, json);
  if (options_.output_file.empty() || !flags_.text_file.empty())
    write_output(flags_.text_file, text);
  if (!flags_.text_file.empty() && flags_.text_file != "-") log.info("wrote {}", flags_.text_file);
  report_endings(rows_, results, log);
  if (!references_.empty()) report_scores(best, log);
}

void Translation::report_scores(const std::vector<std::string>& translations, Log& log) const {
  std::vector<ScoredText> texts;
  texts.reserve(translations.size());
  for (size_t i = 0; i < translations.size(); ++i)
    texts.push_back({translations[i], references_[i]});
  log.info("BLEU: {:.2f}", corpus_bleu(texts));
  log.info("chrF: {:.2f}", corpus_chrf(texts));
}

}  // namespace lockstep
