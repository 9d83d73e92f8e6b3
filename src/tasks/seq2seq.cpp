#include "seq2seq.hpp"

#include <mutex>

#include "lockstep/base/error.hpp"
#include "pair_tokens.hpp"

namespace lockstep {
namespace {

class PairDataset final : public CachedDataset {
 public:
  PairDataset(CachedExamples examples, Tokenizer tokenizer)
      : CachedDataset(std::move(examples)), tokenizer_(std::move(tokenizer)) {}

  // Its metrics are of generated text, and not of the outputs of one pass.
  std::vector<std::string> metric_names() const override { return {}; }
  Metrics score(const Outputs& /*outputs*/, const fs::path& /*folder*/,
                const std::string& /*prefix*/) const override {
    return {};
  }

  // Made when it is first asked for, which a training split never is.
  const TextPairs* text_pairs() const override {
    const std::lock_guard lock(mutex_);
    if (!pairs_) {
      std::vector<TextPair> rows(size());
      for (int64_t id = 0; id < size(); ++id) rows[id] = text_pair_of(example(id));
      pairs_.emplace(std::move(rows), tokenizer_);
    }
    return &*pairs_;
  }

 private:
  Tokenizer tokenizer_;
  mutable std::mutex mutex_;
  mutable std::optional<TextPairs> pairs_;
};

}  // namespace

std::unique_ptr<Dataset> load_seq2seq(Split split, const TaskOptions& options,
                                      const Tokenizer& tokenizer, const ModelLimits& limits,
                                      Log& log) {
  if (tokenizer.with_specials({}).ids.empty()) {
    throw InputError(
        "the tokenizer puts no end-of-sequence token after a text, so the model could not learn to "
        "stop; is this the model's own tokenizer?");
  }
  return std::make_unique<PairDataset>(
      tokenize_pairs(split, source_of(split, options), options.seq2seq,
                     {tokenizer, limits, options.token_cache, log}),
      tokenizer);
}

}  // namespace lockstep
