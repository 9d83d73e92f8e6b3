// Tokenizes a split once, on all ranks and threads, into a file that later runs map into memory.
//
// A task says what its examples depend on, and how a row becomes examples:
//
//   CachedExamples examples = tokenize_once(
//       {.files = {file}, .settings = settings_text("my-task", max_length)},
//       {tokenizer, limits, options.token_cache, log}, [&](Preparation& rows) {
//         for_each_record(file, [&](const Record& row) {
//           const std::string& text = row.text("text");
//           rows.add(text.size(), [&, text] { return TokenizedRow{{{.tokens = ids_of(text)}}}; });
//         });
//         rows.finish();
//         return SplitSummary{counted(rows.examples(), "text")};
//       });
//
// Its Dataset derives from CachedDataset, and adds the metrics.
#pragma once

#include <functional>

#include "lockstep/tasks/task.hpp"

namespace lockstep {

// What a Batch holds of one sequence.
struct Example {
  std::vector<int32_t> tokens;
  std::vector<int32_t> token_types;  // Empty if all are 0.
  std::vector<int32_t> labels;
  std::vector<int32_t> target_tokens;
  int64_t targets = 0;  // The terms that it adds to the mean loss.
  std::string extra;    // Whatever else the task needs to score it.
};

struct TokenizedRow {
  std::vector<Example> examples;
  std::string remarks;  // For the row's review. They are not kept.
};

// Takes a split's rows in order, and tokenizes them a few megabytes at a time.
class Preparation {
 public:
  // Runs later, on any thread of any rank: it must own its row, and change nothing outside itself.
  using Work = std::function<TokenizedRow()>;
  // Runs after the work, on every rank and in the rows' order: the place to count things for a
  // warning. The examples that it leaves in the row are kept.
  using Review = std::function<void(TokenizedRow&)>;

  Preparation() = default;
  virtual ~Preparation() = default;
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;

  // `bytes` is about how much text the work holds.
  virtual void add(size_t bytes, Work work, Review review) = 0;
  void add(size_t bytes, Work work) { add(bytes, std::move(work), nullptr); }
  // For a review that has seen enough: all later rows are passed over.
  virtual void stop() = 0;
  // Must follow the last row. Throws what the first row that failed threw; until then a failure is
  // held back, so that a fault in the file's syntax is the one reported.
  virtual void finish() = 0;

  // How many have been kept so far.
  virtual int64_t examples() const = 0;
  // What is said here is said again whenever the examples come from the cache.
  virtual Log& log() = 0;
};

struct SplitSummary {
  std::string description;  // As Dataset::describe gives it.
  bool labelled = true;     // If not, the examples' labels and targets are not used.
};

// All that the examples, the summary and the warnings depend on, but for the tokenizer and the
// model's vocabulary, token types, start token and classes, which always count.
struct CacheKey {
  std::vector<std::string> files;  // Their contents count. The data's own is first; any may be "".
  std::string settings;
};

template <class... Values>
std::string settings_text(const Values&... values) {
  return (fmt::format("{}\n", values) + ...);
}

struct TokenizingContext {
  const Tokenizer& tokenizer;
  const ModelLimits& limits;
  const TokenCacheOptions& options;
  Log& log;
};

class CacheEntry;
using CachedExamples = std::shared_ptr<const CacheEntry>;

// `prepare` is not called if the cache has the examples, and is called again if the cache turns
// out to be full.
CachedExamples tokenize_once(const CacheKey& key, const TokenizingContext& context,
                             const std::function<SplitSummary(Preparation&)>& prepare);

// Any number of threads may read one at once.
class CachedDataset : public Dataset {
 public:
  explicit CachedDataset(CachedExamples examples) : entry_(std::move(examples)) {}

  int64_t size() const override;
  int64_t tokens(int64_t id) const override;
  int64_t target_tokens(int64_t id) const override;
  int64_t targets(int64_t id) const override;
  Batch batch(std::span<const int64_t> ids) const override;
  std::string describe() const override;
  std::optional<uint64_t> known_hash() const override;

  Example example(int64_t id) const;
  bool is_labelled() const;

 private:
  CachedExamples entry_;
};

// Where a run keeps its tokens. `cache_dir` is the flag's value; the environment gives the rest.
fs::path token_cache_folder(const std::string& cache_dir);

}  // namespace lockstep
