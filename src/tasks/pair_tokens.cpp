#include "pair_tokens.hpp"

#include <algorithm>
#include <map>

#include "at_place.hpp"
#include "lm_sequences.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "lockstep/scores/text_scores.hpp"
#include "lockstep/text/utf8.hpp"
#include "packing.hpp"
#include "pair_file.hpp"
#include "row_tally.hpp"

namespace lockstep {
namespace {

constexpr size_t most_letters_listed = 20;

struct SideFacts {
  int64_t whole_length = 0;
  std::u32string unknown;  // Each letter once.

  void pack(Packer& out) const {
    out.number(whole_length);
    out.text(encode_utf8(unknown));
  }
  static SideFacts unpack(Unpacker& in) { return {in.number(), decode_utf8(in.text())}; }
};

struct TokenizedSide {
  std::vector<int32_t> ids;
  SideFacts facts;
  std::string read_back;  // What all its tokens decode to; of a target only.
};

// The sources or the targets of a split.
class SideTokenizer {
 public:
  SideTokenizer(std::string_view name, std::string_view flag, int64_t limit,
                const Tokenizer& tokenizer, const ModelLimits& model)
      : name_(name),
        flag_(flag),
        settings_{.tokenizer = tokenizer, .vocabulary = model.vocabulary, .block_size = limit},
        room_(limit - tokenizer.with_specials({}).size()) {
    if (room_ < 1) throw InputError("{} {} leaves no room beside the special tokens", flag, limit);
  }

  // The special tokens are added after the cut, so a target always ends.
  TokenizedSide tokenize(const std::string& text, bool reads_back) const {
    const Tokenizer& tokenizer = settings_.tokenizer;
    const Encoding whole = tokenizer.encode(text);
    TokenizedSide side{
        .ids = tokenizer.with_specials(whole.slice(0, room_)).ids,
        .facts = {whole.size() + settings_.block_size - room_, unknown_letters(text, whole)}};
    check_vocabulary(side.ids, settings_);
    if (reads_back) {
      side.read_back = python_text::strip(tokenizer.decode(whole.ids, /*skip_special=*/true));
    }
    return side;
  }

  // Returns whether it was cut.
  bool count(const SideFacts& side, const std::string& place) {
    const bool is_cut = side.whole_length > settings_.block_size;
    cut_.add_if(is_cut, place);
    longest_ = std::max(longest_, side.whole_length);
    unspellable_.add_if(!side.unknown.empty(), place);
    for (const char32_t letter : side.unknown) ++rows_with_[letter];
    return is_cut;
  }

  void warn(std::string_view consequence, Log& log) const {
    if (cut_.count > 0) {
      log.warn("{} a {} that is cut to the {} of {}; the longest has {} (first: {})",
               cut_.rows("has", "have"), name_, counted(settings_.block_size, "token"), flag_,
               format_count(longest_), cut_.first);
    }
    if (unspellable_.count == 0) return;
    std::vector<std::pair<char32_t, int64_t>> letters(rows_with_.begin(), rows_with_.end());
    std::ranges::stable_sort(letters, std::greater(), &std::pair<char32_t, int64_t>::second);
    std::vector<std::string> listed;
    listed.reserve(letters.size());
    for (const auto& [letter, rows] : letters) {
      listed.push_back(fmt::format("{} in {}",
                                   python_text::is_printable(letter)
                                       ? "\"" + python_text::spelling_of(letter) + "\""
                                       : fmt::format("U+{:04X}", static_cast<uint32_t>(letter)),
                                   counted(rows, "row")));
    }
    log.warn("{} a {} with characters that the vocabulary cannot spell, {}: {} (first: {})",
             unspellable_.rows("has", "have"), name_, consequence,
             join(listed, most_letters_listed), unspellable_.first);
  }

 private:
  std::u32string unknown_letters(const std::string& text, const Encoding& encoding) const {
    const std::optional<int32_t> unknown_id = settings_.tokenizer.unk_id();
    if (!unknown_id || std::ranges::count(encoding.ids, *unknown_id) == 0) return {};
    const std::u32string all = decode_utf8(text);
    const std::u32string own_name = decode_utf8(settings_.tokenizer.token(*unknown_id));
    std::u32string unknown;
    for (int64_t i = 0; i < encoding.size(); ++i) {
      if (encoding.ids[i] != *unknown_id) continue;
      const auto [begin, end] = encoding.offsets[i];
      const std::u32string letters = all.substr(begin, end - begin);
      if (letters == own_name) continue;
      for (const char32_t letter : letters) {
        if (letter != ' ' && unknown.find(letter) == std::u32string::npos) unknown += letter;
      }
    }
    return unknown;
  }

  std::string_view name_;
  std::string_view flag_;
  LmSettings settings_;
  int64_t room_;
  RowTally cut_;
  RowTally unspellable_;
  int64_t longest_ = 0;
  std::map<char32_t, int64_t> rows_with_;
};

struct TargetLimit {
  std::string_view flag;
  int64_t tokens;
};

TargetLimit target_limit_of(Split split, const Seq2SeqOptions& options) {
  if (split != Split::train && options.val_max_target_length) {
    return {"--val_max_target_length", *options.val_max_target_length};
  }
  return {"--max_target_length", options.max_target_length};
}

class PairReader {
 public:
  PairReader(Split split, const Seq2SeqOptions& options, TargetLimit limit,
             const TokenizingContext& context)
      : split_(split),
        options_(options),
        decoder_start_(context.limits.decoder_start),
        sources_("source", "--max_source_length", options.max_source_length, context.tokenizer,
                 context.limits),
        targets_("target", limit.flag, limit.tokens, context.tokenizer, context.limits) {}

  SplitSummary read(const SplitSource& source, Preparation& rows) {
    const auto add = [&](PairRow given) {
      const auto row = std::make_shared<const PairRow>(std::move(given));
      rows.add(
          row->source.size() + row->target.size(),
          [this, row] { return at_place(row->place, [&] { return tokenize(*row); }); },
          [this, row](TokenizedRow& tokenized) { review(row->place, tokenized); });
    };
    Log& log = rows.log();
    const PairFile file = visit_pair_file(split_, source, options_, add, log);
    rows.finish();
    sources_.warn("which the model cannot tell apart", log);
    targets_.warn("which the model can never write", log);
    if (rewritten_.count > 0) {
      log.warn(
          "{} a target whose characters the tokenizer changes, so no output can match it exactly "
          "(first: {})",
          rewritten_.rows("has", "have"), rewritten_.first);
    }
    return {description_of(file), target_tokens_ > 0};
  }

 private:
  TokenizedRow tokenize(const PairRow& row) const {
    TokenizedSide source = sources_.tokenize(options_.source_prefix + row.source, false);
    TokenizedSide target;
    if (!row.target.empty()) target = targets_.tokenize(row.target, true);
    const bool keeps_letters = without_spaces(target.read_back) == without_spaces(row.target);
    Packer remarks;
    source.facts.pack(remarks);
    target.facts.pack(remarks);
    remarks.number(keeps_letters ? 1 : 0);

    TokenizedRow result{.remarks = std::move(remarks.bytes)};
    Example& example = result.examples.emplace_back();
    example.tokens = std::move(source.ids);
    example.targets = std::ssize(target.ids);
    // Without a target, the decoder still reads its start token.
    example.labels = target.ids.empty() ? std::vector{no_label} : std::move(target.ids);
    example.target_tokens.assign(example.labels.size(), decoder_start_);
    std::copy(example.labels.begin(), example.labels.end() - 1, example.target_tokens.begin() + 1);
    if (split_ == Split::train) return result;

    const std::string reference(python_text::strip(row.target));
    const bool is_respaced = keeps_letters && target.read_back != reference;
    Packer texts;
    texts.text(python_text::strip(row.source));
    texts.text(reference);
    texts.number(is_respaced ? 1 : 0);
    if (is_respaced) texts.text(target.read_back);
    example.extra = std::move(texts.bytes);
    return result;
  }

  void review(const std::string& place, const TokenizedRow& tokenized) {
    Unpacker remarks(tokenized.remarks);
    const SideFacts source = SideFacts::unpack(remarks);
    const SideFacts target = SideFacts::unpack(remarks);
    const bool keeps_letters = remarks.number() != 0;
    const bool source_is_cut = sources_.count(source, place);
    if (targets_.count(target, place) || source_is_cut) ++cut_rows_;
    rewritten_.add_if(!keeps_letters && target.unknown.empty(), place);
    source_tokens_ += std::ssize(tokenized.examples.front().tokens);
    target_tokens_ += tokenized.examples.front().targets;
  }

  std::string description_of(const PairFile& file) const {
    std::string text = fmt::format("{} from \"{}\" ({})", counted(file.rows, "row"),
                                   file.source_field, counted(source_tokens_, "token"));
    if (target_tokens_ > 0) {
      text += fmt::format(" to \"{}\" ({})", file.target_field, counted(target_tokens_, "token"));
    } else {
      text += ", without targets";
      if (!file.target_field.empty()) text += fmt::format(" in \"{}\"", file.target_field);
    }
    if (cut_rows_ > 0) text += fmt::format("; {} cut", format_count(cut_rows_));
    if (file.left_out > 0) text += fmt::format("; {} left out", format_count(file.left_out));
    return text;
  }

  Split split_;
  const Seq2SeqOptions& options_;
  int32_t decoder_start_;
  SideTokenizer sources_;
  SideTokenizer targets_;
  RowTally rewritten_;
  int64_t cut_rows_ = 0;  // Of which either side was.
  int64_t source_tokens_ = 0;
  int64_t target_tokens_ = 0;
};

}  // namespace

CachedExamples tokenize_pairs(Split split, const SplitSource& source, const Seq2SeqOptions& options,
                              const TokenizingContext& context) {
  const TargetLimit limit = target_limit_of(split, options);
  const CacheKey key{
      .files = {source.file, file_naming_columns(source.file, options)},
      .settings = settings_text("seq2seq", static_cast<int>(split), source.max_samples.value_or(0),
                                options.max_source_length, limit.flag, limit.tokens,
                                options.source_column, options.target_column, options.source_lang,
                                options.target_lang, options.source_prefix)};
  return tokenize_once(key, context, [&](Preparation& rows) {
    return PairReader(split, options, limit, context).read(source, rows);
  });
}

TextPair text_pair_of(Example example) {
  TextPair pair{std::move(example.tokens)};
  if (example.targets > 0) pair.target_ids = std::move(example.labels);
  if (example.extra.empty()) return pair;
  Unpacker texts(example.extra);
  pair.source = texts.text();
  pair.reference = texts.text();
  if (texts.number() != 0) pair.respaced = texts.text();
  return pair;
}

}  // namespace lockstep
