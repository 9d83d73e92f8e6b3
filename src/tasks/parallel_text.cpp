#include "parallel_text.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/text_file.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"
#include "text_lines.hpp"

namespace lockstep {
namespace {

constexpr std::string_view feature_separator = "\uFFE8";
// Beyond this the file is not one sentence a line, and a batch's offsets could overflow.
constexpr int64_t most_sentence_words = 100'000;

std::string read_sentences(const std::string& file, bool lower) {
  std::string text = read_text_file(file);
  // Among line feeds a carriage return is white space: scraped text has stray ones.
  if (text.find('\n') == std::string::npos) text = with_unix_line_ends(std::move(text));
  if (const size_t at = text.find(feature_separator); at != std::string::npos) {
    throw InputError("{}, line {}: words have features (after {}), which are not supported", file,
                     std::ranges::count(std::string_view(text).substr(0, at), '\n') + 1,
                     feature_separator);
  }
  if (!lower) return text;
  std::string lowered;
  for (const std::string_view line : all_lines(text)) lowered += python_text::lower(line) + '\n';
  return lowered;
}

bool cut_words(std::vector<std::string_view>& words, const CorpusSideOptions& side) {
  if (!side.cut_to || std::ssize(words) <= *side.cut_to) return false;
  words.resize(*side.cut_to);
  return true;
}

bool is_too_long(WordSpan words, const CorpusSideOptions& side) {
  return side.longest && std::ssize(words) > *side.longest;
}

}  // namespace

ParallelText::ParallelText(const CorpusFiles& files, bool lower)
    : files_(files),
      source_(read_sentences(files.source, lower)),
      target_(read_sentences(files.target, lower)) {
  const std::vector<std::string_view> sources = all_lines(source_);
  const std::vector<std::string_view> targets = all_lines(target_);
  const std::span<const std::string_view> longer =
      sources.size() > targets.size() ? sources : targets;
  // Blank lines at the end of one file put no pair out of step.
  for (const std::string_view line : longer.subspan(std::min(sources.size(), targets.size()))) {
    if (split_words(line).empty()) continue;
    throw InputError("{} has {}, and {} has {}; each line needs its translation on the same line",
                     files.source, counted(std::ssize(sources), "line"), files.target,
                     counted(std::ssize(targets), "line"));
  }
}

PairTally ParallelText::visit(const CorpusOptions& options, Split split,
                              const PairVisitor& visitor) const {
  const bool filters = files_.filtered && (split == Split::train || options.filter_validation);
  PairTally tally;
  std::string_view sources = source_;
  std::string_view targets = target_;
  for (int64_t line = 1; !sources.empty() && !targets.empty(); ++line) {
    std::vector<std::string_view> source = split_words(take_line(sources));
    std::vector<std::string_view> target = split_words(take_line(targets));
    const bool source_was_cut = cut_words(source, options.source);
    const bool target_was_cut = cut_words(target, options.target);
    const auto place = [&](bool in_source) {
      return fmt::format("{}, line {}", in_source ? files_.source : files_.target, line);
    };
    if (source.empty() || target.empty()) {
      if (tally.empty++ == 0) tally.first_empty = place(source.empty());
    } else if (filters &&
               (is_too_long(source, options.source) || is_too_long(target, options.target))) {
      ++tally.too_long;
    } else if (std::max(std::ssize(source), std::ssize(target)) > most_sentence_words) {
      throw InputError("{}: it has more than {} words; write one sentence a line",
                       place(source.size() > target.size()), format_count(most_sentence_words));
    } else {
      tally.cut += source_was_cut || target_was_cut ? 1 : 0;
      visitor(source, target);
    }
  }
  return tally;
}

}  // namespace lockstep
