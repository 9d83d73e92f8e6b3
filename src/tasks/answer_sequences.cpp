#include "answer_sequences.hpp"

#include <algorithm>

#include "at_place.hpp"
#include "conversation.hpp"
#include "lockstep/base/wording.hpp"
#include "marked_text.hpp"
#include "packing.hpp"

namespace lockstep {
namespace {

// A record lives only as long as its visit.
struct KeptRecord {
  Json fields;
  std::string place;
  bool is_of_table;

  Record record() const {
    return is_of_table ? Record::of_table(fields, place) : Record(fields, place);
  }
};

size_t bytes_held_by(const Json& value) {
  constexpr size_t overhead_of_a_value = 32;
  size_t bytes = overhead_of_a_value;
  if (value.is_string()) return bytes + value.get_ref<const std::string&>().size();
  if (!value.is_structured()) return bytes;
  for (const Json& part : value) bytes += bytes_held_by(part);
  return bytes;
}

}  // namespace

AnswerSequences::AnswerSequences(Preparation& rows, const LmSettings& settings,
                                 const std::string& template_file, std::string origin)
    : rows_(rows),
      settings_(settings),
      format_(settings.tokenizer, template_file),
      has_own_template_(!template_file.empty()),
      origin_(std::move(origin)) {}

void AnswerSequences::add(const Record& row) {
  if (added_ == settings_.max_samples) return;
  const bool is_first = added_++ == 0;
  const auto kept =
      std::make_shared<const KeptRecord>(KeptRecord{row.json(), row.place(), row.is_of_table()});
  rows_.add(
      bytes_held_by(row.json()),
      [this, kept, is_first] { return tokenize(kept->record(), is_first); },
      [this, kept](TokenizedRow& tokenized) { review(kept->record(), tokenized); });
}

TokenizedRow AnswerSequences::tokenize(const Record& row, bool is_first) const {
  AnsweredTokens whole = format_.answered_tokens(row);
  at_place(row.place(), [&] { check_vocabulary(whole.tokens, settings_); });
  const bool too_long = std::ssize(whole.tokens) > settings_.block_size;
  Packer remarks;
  remarks.number(is_first ? last_answer_token(whole, settings_.tokenizer).value_or(-1) : -1);
  remarks.number(too_long ? 1 : 0);
  remarks.number(whole.merges_with_prompt ? 1 : 0);
  remarks.number(std::count(whole.in_answer.begin(), whole.in_answer.end(), true));
  if (too_long) whole.tokens.resize(settings_.block_size);
  TokenizedRow result{.remarks = std::move(remarks.bytes)};
  result.examples.push_back(lm_example(std::move(whole.tokens), whole.in_answer));
  return result;
}

void AnswerSequences::review(const Record& row, TokenizedRow& tokenized) {
  const RowLayout layout = *find_layout(row);
  are_all_plain_ = are_all_plain_ && layout == RowLayout::prompt_text;
  for (const std::string& field : unread_fields(row, layout)) {
    unread_fields_.insert(fmt::format("\"{}\"", field));
  }
  Unpacker remarks(tokenized.remarks);
  if (const int64_t ending = remarks.number(); ending >= 0) ending_ = static_cast<int32_t>(ending);
  const bool too_long = remarks.number() != 0;
  const bool merges_with_prompt = remarks.number() != 0;
  const int64_t answer_tokens = remarks.number();

  const Example& example = tokenized.examples.front();
  without_target_.add_if(example.targets == 0, row.place());
  if (example.targets == 0) {
    tokenized.examples.clear();
    return;
  }
  cut_.add_if(too_long, row.place());
  merged_.add_if(merges_with_prompt, row.place());
  empty_.add_if(!too_long && answer_tokens == 1, row.place());
  tokens_ += std::ssize(example.tokens);
  targets_ += example.targets;
}

void AnswerSequences::note_what_is_unused() const {
  constexpr size_t most_listed = 12;
  Log& log = rows_.log();
  if (!unread_fields_.empty()) {
    log.info(
        "note: {}: not read: {}{}", origin_,
        join(std::vector(unread_fields_.begin(), unread_fields_.end()), most_listed),
        unread_fields_.contains("\"text\"") ? "; --text_column text would learn that instead" : "");
  }
  // A base model may have its chat version's template, and still stop only at its own EOS.
  if (ending_ && ending_ != settings_.tokenizer.eos_id()) {
    log.info(
        "note: {}: answers end with {} (id {}), which is not the tokenizer's EOS; generation stops "
        "there only if generation_config.json lists it in eos_token_id",
        origin_, settings_.tokenizer.token(*ending_), *ending_);
  }
  if (has_own_template_ && are_all_plain_) {
    log.warn("--chat_template has no effect on {}, whose prompts are strings", origin_);
  }
}

void AnswerSequences::warn_of_rows(const std::string& limit) const {
  Log& log = rows_.log();
  if (cut_.count > 0) {
    log.warn("{} cut to {} (first: {})", cut_.rows("is", "are"), limit, cut_.first);
  }
  if (without_target_.count > 0) {
    log.warn("{} no target and {} left out: no answer to learn begins within {} (first: {})",
             without_target_.rows("has", "have"), without_target_.count == 1 ? "is" : "are", limit,
             without_target_.first);
  }
  if (merged_.count > 0) {
    log.warn(
        "{} a token that spans the prompt's end and the answer's start; it is learnt, but the "
        "prompt alone is tokenized otherwise (first: {})",
        merged_.rows("has", "have"), merged_.first);
  }
  if (empty_.count > 0) {
    log.warn("{} an empty answer, which teaches only to stop (first: {})",
             empty_.rows("has", "have"), empty_.first);
  }
}

SplitSummary AnswerSequences::finish() {
  rows_.finish();
  note_what_is_unused();
  const std::string limit =
      fmt::format("the {} of --block_size", counted(settings_.block_size, "token"));
  if (rows_.examples() == 0) {
    throw InputError("{}: no row has a target: no answer to learn begins within {}", origin_,
                     limit);
  }
  warn_of_rows(limit);
  std::string description = fmt::format("{} of {}, {} in answers", counted(rows_.examples(), "row"),
                                        counted(tokens_, "token"), format_count(targets_));
  for (const auto& [tally, fate] : {std::pair{cut_, "cut"}, {without_target_, "left out"}}) {
    if (tally.count > 0) description += fmt::format("; {} {}", format_count(tally.count), fate);
  }
  return {description};
}

}  // namespace lockstep
