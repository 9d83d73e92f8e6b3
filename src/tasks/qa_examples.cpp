#include "qa_examples.hpp"

#include <utility>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "packing.hpp"
#include "row_tally.hpp"

namespace lockstep {
namespace {

// Whether the rows have answers to learn from or to score against.
class LabelCheck {
 public:
  void add(const QaRow& row) {
    ++rows_;
    if (!row.labelled && first_bare_.empty()) first_bare_ = name_of(row);
    if (row.labelled && first_labelled_.empty()) first_labelled_ = row.place;
    if (row.answers.empty()) unanswered_.add_if(true, name_of(row));
  }
  int64_t rows() const { return rows_; }

  bool verdict(Split split, bool version_2, Log& log) const {
    if (!first_bare_.empty()) {
      explain_bare_rows(split, log);
      return false;
    }
    if (version_2 || unanswered_.count == 0) return true;
    const std::string found =
        fmt::format("{}: the question has no answer ({} of {} have none)", unanswered_.first,
                    format_count(unanswered_.count), format_count(rows_));
    if (split == Split::train) {
      log.warn("{}; without --version_2_with_negative, predictions never say so", found);
      return true;
    }
    // Test sets often hide their answers behind empty lists.
    if (split == Split::test && unanswered_.count == rows_) {
      log.warn("{}, so the predictions are not scored", found);
      return false;
    }
    throw InputError("{}; pass --version_2_with_negative to score such questions", found);
  }

 private:
  void explain_bare_rows(Split split, Log& log) const {
    if (split == Split::train) {
      throw InputError("{}: has no \"answers\", which training needs", first_bare_);
    }
    if (!first_labelled_.empty()) {
      throw InputError("{}: has no \"answers\", but {} has; give them in every row or in none",
                       first_bare_, first_labelled_);
    }
    if (split == Split::validation) {
      log.warn("{}: has no \"answers\", nor has any other row, so the evaluation gives no scores",
               first_bare_);
    }
  }

  int64_t rows_ = 0;
  std::string first_bare_;
  std::string first_labelled_;
  RowTally unanswered_;
};

// A question's first window also holds the question.
std::string pack_for_scoring(const QaRow* row, const Encoding& window) {
  Packer packed;
  std::vector<int32_t> offsets;
  for (const TokenSpan& span : window.offsets)
    offsets.insert(offsets.end(), {span.begin, span.end});
  packed.numbers(offsets);
  packed.numbers(std::vector<int32_t>(window.sequence_ids.begin(), window.sequence_ids.end()));
  packed.number(row != nullptr ? 1 : 0);
  if (row == nullptr) return std::move(packed.bytes);
  packed.text(row->id);
  packed.text(*row->context);
  packed.number(std::ssize(row->answers));
  for (const Answer& answer : row->answers) packed.text(answer.text);
  return std::move(packed.bytes);
}

// Neighbours with one context are tokenized together, so that it is encoded once.
class QuestionReader {
 public:
  QuestionReader(const QaRequest& request, const TokenizingContext& context, Preparation& rows)
      : request_(request),
        context_(context),
        rows_(rows),
        most_(request.source.max_samples.value_or(INT64_MAX)) {}

  SplitSummary read() {
    constexpr size_t most_in_paragraph = 32;
    for_each_qa_row(request_.source.file, [&](QaRow row) {
      if (labels_.rows() == most_) return;
      labels_.add(row);
      if (paragraph_.size() == most_in_paragraph ||
          (!paragraph_.empty() && *paragraph_.back().context != *row.context)) {
        add_paragraph();
      }
      paragraph_.push_back(std::move(row));
    });
    add_paragraph();
    const bool labelled = labels_.verdict(request_.split, request_.version_2, rows_.log());
    rows_.finish();
    if (request_.split == Split::train && lost_.count > 0) {
      rows_.log().warn(
          "{}: no window holds the whole answer, so the question is learnt as having none ({} in "
          "all); a larger --doc_stride or --max_seq_length may help",
          lost_.first, counted(lost_.count, "such question"));
    }
    return {counted(questions_, "question") + " in " + counted(windows_, "window"), labelled};
  }

 private:
  void add_paragraph() {
    if (paragraph_.empty()) return;
    const int64_t count = std::ssize(paragraph_);
    size_t bytes = 0;
    for (const QaRow& row : paragraph_) bytes += row.context->size() + row.question.size();
    rows_.add(
        bytes, [this, paragraph = std::exchange(paragraph_, {})] { return tokenize(paragraph); },
        [this, count](TokenizedRow& tokenized) { review(count, tokenized); });
  }

  // The remarks give each question's number of windows and, if its answer is lost, its name.
  TokenizedRow tokenize(const std::vector<QaRow>& paragraph) const {
    const Encoding context = context_.tokenizer.encode(*paragraph.front().context);
    TokenizedRow result;
    Packer remarks;
    for (const QaRow& row : paragraph) {
      std::vector<Window> windows =
          cut_into_windows(row, context, request_.shape, context_.tokenizer, context_.limits);
      bool is_lost = !row.answers.empty();
      for (Window& window : windows) {
        is_lost = is_lost && !window.holds_answer;
        Example& example = result.examples.emplace_back();
        if (request_.for_scoring) {
          example.extra =
              pack_for_scoring(&window == windows.data() ? &row : nullptr, window.tokens);
        }
        example.tokens = std::move(window.tokens.ids);
        example.token_types = std::move(window.tokens.type_ids);
        example.labels = {window.answer_first, window.answer_last};
        example.targets = 1;
      }
      remarks.number(std::ssize(windows));
      remarks.text(is_lost ? name_of(row) : "");
    }
    result.remarks = std::move(remarks.bytes);
    return result;
  }

  // run_qa.py applies the limit to the training windows too, and the number of steps follows.
  void review(int64_t questions, TokenizedRow& tokenized) {
    const int64_t most_windows = request_.split == Split::train ? most_ : INT64_MAX;
    const int64_t before = windows_;
    Unpacker remarks(tokenized.remarks);
    for (int64_t i = 0; i < questions; ++i) {
      if (windows_ < most_windows) ++questions_;
      windows_ = std::min(most_windows, windows_ + remarks.number());
      const std::string lost = remarks.text();
      lost_.add_if(!lost.empty(), lost);
    }
    tokenized.examples.resize(windows_ - before);
  }

  const QaRequest& request_;
  const TokenizingContext& context_;
  Preparation& rows_;
  int64_t most_;
  std::vector<QaRow> paragraph_;
  LabelCheck labels_;
  RowTally lost_;
  int64_t questions_ = 0;
  int64_t windows_ = 0;
};

}  // namespace

CachedExamples tokenize_questions(const QaRequest& request, const TokenizingContext& context) {
  const CacheKey key{
      .files = {request.source.file},
      .settings = settings_text("question-answering", static_cast<int>(request.split),
                                request.source.max_samples.value_or(0), request.shape.length,
                                request.shape.overlap, request.version_2, request.for_scoring)};
  return tokenize_once(key, context, [&](Preparation& rows) {
    return QuestionReader(request, context, rows).read();
  });
}

AskedQuestions questions_in(const CachedDataset& data) {
  AskedQuestions questions;
  std::shared_ptr<const std::string> context;
  for (int64_t id = 0; id < data.size(); ++id) {
    const Example example = data.example(id);
    Unpacker packed(example.extra);
    packed.numbers();
    packed.numbers();
    if (packed.number() != 0) {
      QaRow& row = questions.rows.emplace_back();
      row.id = packed.text();
      std::string text = packed.text();
      if (!context || *context != text) context = std::make_shared<std::string>(std::move(text));
      row.context = context;
      row.answers.resize(packed.number());
      for (Answer& answer : row.answers) answer.text = packed.text();
      questions.windows.push_back({id, id});
    }
    ++questions.windows.back().end;
  }
  return questions;
}

Encoding window_in(const CachedDataset& data, int64_t id) {
  Example example = data.example(id);
  Unpacker packed(example.extra);
  Encoding window{std::move(example.tokens)};
  const std::vector<int32_t> offsets = packed.numbers();
  for (size_t i = 0; i + 1 < offsets.size(); i += 2) {
    window.offsets.push_back({offsets[i], offsets[i + 1]});
  }
  for (const int32_t sequence : packed.numbers()) {
    window.sequence_ids.push_back(static_cast<int8_t>(sequence));
  }
  return window;
}

}  // namespace lockstep
