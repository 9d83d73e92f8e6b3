#include "causal_lm.hpp"

#include <algorithm>
#include <cmath>

#include "answer_sequences.hpp"
#include "lm_file.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/text/tokenizer.hpp"
#include "split_source.hpp"
#include "text_blocks.hpp"

namespace lockstep {
namespace {

constexpr int64_t fallback_block_size = 1024;

int64_t block_size_of(std::optional<int64_t> asked, const Tokenizer& tokenizer,
                      const ModelLimits& limits, const std::string& file, Log& log) {
  const int64_t by_tokenizer = tokenizer.model_max_length().value_or(INT64_MAX);
  if (asked && *asked < 2) throw InputError("--block_size must be at least 2, but is {}", *asked);
  if (!asked) {
    asked = by_tokenizer <= limits.positions ? by_tokenizer
                                             : std::min(fallback_block_size, limits.positions);
  }
  const int64_t most = std::min(by_tokenizer, limits.positions);
  if (most < 2) throw InputError("the model or its tokenizer takes fewer than 2 tokens");
  if (*asked <= most) return *asked;
  log.warn("--block_size {} is more than the {} takes; {} is cut at {}", *asked,
           most == limits.positions ? "model" : "tokenizer", file, counted(most, "token"));
  return most;
}

class LmDataset final : public CachedDataset {
 public:
  using CachedDataset::CachedDataset;

  std::vector<std::string> metric_names() const override { return {"perplexity"}; }
  Metrics score(const Outputs& /*outputs*/, const fs::path& /*folder*/,
                const std::string& /*prefix*/) const override {
    return {};
  }
  Metrics metrics_of_loss(double loss) const override { return {{"perplexity", std::exp(loss)}}; }
};

// The rows of the training file that datasets calls train[:5%], or those of train[5%:].
Range share_of(Split split, const std::string& file, const CausalLmOptions& options, Log& log) {
  if (std::error_code unknown; fs::is_other(file, unknown)) {
    throw InputError(
        "{}: a pipe is read once, so none of it can be held out; give a --validation_file", file);
  }
  const int64_t percentage = options.validation_split_percentage;
  int64_t size = 0;
  const auto count = [&](const auto& /*row*/) { ++size; };
  const std::string_view unit = visit_lm_file(file, options, {count, count}, log);
  if (percentage < 0 || percentage > 99) {
    throw InputError("--validation_split_percentage must be from 0 to 99, but is {}", percentage);
  }
  // Halves round to even, as in Python.
  const int64_t held_out = std::llrint(static_cast<double>(percentage * size) / 100);
  const Range share = split == Split::train ? Range{held_out, size} : Range{0, held_out};
  if (share.empty()) {
    throw InputError(
        "{}: holding out {}% of {} leaves none to {} on; change --validation_split_percentage or "
        "give a --validation_file",
        file, percentage, counted(size, unit), split == Split::train ? "train" : "evaluate");
  }
  return share;
}

// `part` is the split to take of a file that holds two.
SplitSummary prepare_sequences(Preparation& rows, const std::string& file,
                               std::optional<Split> part, const CausalLmOptions& options,
                               const LmSettings& settings) {
  Range wanted{0, INT64_MAX};
  std::string origin = file;
  if (part) {
    wanted = share_of(*part, file, options, rows.log());
    origin += fmt::format(" ({} the {}% held out)", part == Split::train ? "without" : "only",
                          options.validation_split_percentage);
  }
  int64_t seen = 0;
  const auto is_wanted = [&] {
    ++seen;
    return seen > wanted.begin && seen <= wanted.end;
  };
  TextBlocks blocks(rows, settings, origin);
  std::optional<AnswerSequences> answers;
  const auto add_text = [&](std::string_view text) {
    if (is_wanted()) blocks.add(text);
  };
  const auto add_answered = [&](const Record& row) {
    if (!answers) answers.emplace(rows, settings, options.chat_template, origin);
    if (is_wanted()) answers->add(row);
  };
  Log silent;
  const std::string_view unit =
      visit_lm_file(file, options, {add_text, add_answered}, part ? silent : rows.log());
  if (answers) return answers->finish();
  if (!options.chat_template.empty()) {
    rows.log().warn("--chat_template has no effect on {}, which is running text", file);
  }
  return blocks.finish(unit);
}

}  // namespace

std::unique_ptr<Dataset> load_causal_lm(Split split, const TaskOptions& options,
                                        const Tokenizer& tokenizer, const ModelLimits& limits,
                                        Log& log) {
  const CausalLmOptions& lm = options.causal_lm;
  const bool shares_file = options.hold_out_validation && split != Split::test;
  TaskOptions files = options;
  if (shares_file) files.validation_file = options.train_file;
  const SplitSource source = source_of(split, files);
  const LmSettings settings{
      .tokenizer = tokenizer,
      .vocabulary = limits.vocabulary,
      .block_size = block_size_of(lm.block_size, tokenizer, limits, source.file, log),
      .max_samples = source.max_samples.value_or(INT64_MAX)};
  const std::optional<Split> part = shares_file ? std::optional(split) : std::nullopt;
  const CacheKey key{
      .files = {source.file, lm.chat_template},
      .settings = settings_text("causal-lm", settings.block_size, settings.max_samples,
                                lm.keep_linebreaks, shares_file ? static_cast<int>(split) : -1,
                                shares_file ? lm.validation_split_percentage : 0, lm.text_column)};
  return std::make_unique<LmDataset>(tokenize_once(
      key, {tokenizer, limits, options.token_cache, log},
      [&](Preparation& rows) { return prepare_sequences(rows, source.file, part, lm, settings); }));
}

}  // namespace lockstep
