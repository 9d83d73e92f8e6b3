#include "question_answering.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/answer_scores.hpp"
#include "parallel_for.hpp"
#include "prediction_files.hpp"
#include "qa_windows.hpp"
#include "span_decoding.hpp"
#include "split_source.hpp"

namespace lockstep {
namespace {

class QuestionAnswering final : public Dataset {
 public:
  QuestionAnswering(QaWindows data, bool labelled, const QuestionAnsweringOptions& options)
      : data_(std::move(data)), labelled_(labelled), options_(options) {}

  int64_t size() const override { return std::ssize(data_.windows()); }
  int64_t tokens(int64_t id) const override { return data_.windows().at(id).length; }
  int64_t targets(int64_t /*id*/) const override { return labelled_ ? 1 : 0; }

  Batch batch(std::span<const int64_t> ids) const override {
    Batch result{.example_ids = {ids.begin(), ids.end()}};
    for (const int64_t id : ids) {
      const Window& window = data_.windows().at(id);
      const Encoding encoding = data_.encoding(window);
      result.tokens.insert(result.tokens.end(), encoding.ids.begin(), encoding.ids.end());
      result.token_types.insert(result.token_types.end(), encoding.type_ids.begin(),
                                encoding.type_ids.end());
      result.offsets.push_back(static_cast<int32_t>(result.tokens.size()));
      if (labelled_) {
        result.labels.insert(result.labels.end(), {window.answer_first, window.answer_last});
      }
    }
    return result;
  }

  std::string describe() const override {
    return counted(std::ssize(data_.rows()), "question") + " in " + counted(size(), "window");
  }

  std::vector<std::string> metric_names() const override {
    std::vector<std::string> names;
    for (Metric& metric : metrics_of(std::vector<DecodedAnswer>(data_.rows().size()))) {
      names.push_back(std::move(metric.name));
    }
    return names;
  }

  Metrics score(const Outputs& outputs, const fs::path& folder,
                const std::string& prefix) const override {
    if (std::ssize(outputs) != size()) {
      throw RunError("got outputs for {} of {}", outputs.size(), counted(size(), "window"));
    }
    std::vector<DecodedAnswer> answers(data_.rows().size());
    for_each_in_parallel(std::ssize(answers),
                         [&](int64_t row) { answers[row] = decode(row, outputs); });
    write_prediction_files(data_.rows(), answers, options_.version_2_with_negative, folder, prefix);
    return metrics_of(answers);
  }

 private:
  DecodedAnswer decode(int64_t row, const Outputs& outputs) const {
    const Range ids = data_.windows_of(row);
    std::vector<WindowLogits> windows;
    for (int64_t id = ids.begin; id < ids.end; ++id) {
      if (std::ssize(outputs[id]) != 2 * tokens(id)) {
        throw RunError("window {} has {}, but got {}", id, counted(tokens(id), "token"),
                       counted(std::ssize(outputs[id]), "logit"));
      }
      windows.push_back({data_.encoding(data_.windows()[id]), outputs[id]});
    }
    return decode_answer(*data_.rows()[row].context, windows, options_);
  }

  Metrics metrics_of(const std::vector<DecodedAnswer>& answers) const {
    if (!labelled_) return {};
    std::vector<AnsweredQuestion> questions(answers.size());
    for (size_t i = 0; i < answers.size(); ++i) {
      questions[i].prediction = answers[i].text;
      for (const Answer& gold : data_.rows()[i].answers) questions[i].golds.push_back(gold.text);
    }
    return options_.version_2_with_negative ? squad_v2_scores(questions)
                                            : squad_v1_scores(questions);
  }

  QaWindows data_;
  bool labelled_;
  QuestionAnsweringOptions options_;
};

void check_options(const QuestionAnsweringOptions& options) {
  const auto at_least = [](int64_t least, std::string_view flag, int64_t value) {
    if (value < least) throw InputError("{} must be at least {}, but is {}", flag, least, value);
  };
  at_least(1, "--max_seq_length", options.max_seq_length);
  at_least(0, "--doc_stride", options.doc_stride);
  at_least(1, "--n_best_size", options.n_best_size);
  at_least(1, "--max_answer_length", options.max_answer_length);
}

int64_t window_length(int64_t asked, const Tokenizer& tokenizer, const ModelLimits& limits,
                      const std::string& file, Log& log) {
  const int64_t most = std::min(limits.positions, tokenizer.model_max_length().value_or(INT64_MAX));
  if (asked <= most) return asked;
  log.warn("--max_seq_length {} is more than the {} takes; {} is cut into windows of {}", asked,
           most == limits.positions ? "model" : "tokenizer", file, counted(most, "token"));
  return most;
}

// Whether the rows have answers to learn from or to score against.
bool check_labels(const std::vector<QaRow>& rows, Split split, bool version_2, Log& log) {
  if (const auto bare = std::ranges::find(rows, false, &QaRow::labelled); bare != rows.end()) {
    if (split == Split::train) {
      throw InputError("{}: has no \"answers\", which training needs", name_of(*bare));
    }
    const auto other = std::ranges::find(rows, true, &QaRow::labelled);
    if (other != rows.end()) {
      throw InputError("{}: has no \"answers\", but {} has; give them in every row or in none",
                       name_of(*bare), other->place);
    }
    if (split == Split::validation) {
      log.warn("{}: has no \"answers\", nor has any other row, so the evaluation gives no scores",
               name_of(*bare));
    }
    return false;
  }
  const auto has_no_answer = [](const QaRow& row) { return row.answers.empty(); };
  const int64_t count = std::ranges::count_if(rows, has_no_answer);
  if (version_2 || count == 0) return true;
  const std::string found = fmt::format("{}: the question has no answer ({} of {} have none)",
                                        name_of(*std::ranges::find_if(rows, has_no_answer)),
                                        format_count(count), format_count(std::ssize(rows)));
  if (split == Split::train) {
    log.warn("{}; without --version_2_with_negative, predictions never say so", found);
    return true;
  }
  // Test sets often hide their answers behind empty lists.
  if (split == Split::test && count == std::ssize(rows)) {
    log.warn("{}, so the predictions are not scored", found);
    return false;
  }
  throw InputError("{}; pass --version_2_with_negative to score such questions", found);
}

void warn_of_lost_answers(const QaWindows& data, Log& log) {
  std::vector<bool> lost;
  lost.reserve(data.rows().size());
  for (const QaRow& row : data.rows()) lost.push_back(!row.answers.empty());
  for (const Window& window : data.windows()) {
    if (window.holds_answer) lost[window.row] = false;
  }
  const auto first = std::find(lost.begin(), lost.end(), true);
  if (first == lost.end()) return;
  log.warn(
      "{}: no window holds the whole answer, so the question is learnt as having none ({} in all); "
      "a larger --doc_stride or --max_seq_length may help",
      name_of(data.rows()[first - lost.begin()]),
      counted(std::count(first, lost.end(), true), "such question"));
}

}  // namespace

std::unique_ptr<Dataset> load_question_answering(Split split, const TaskOptions& options,
                                                 const Tokenizer& tokenizer,
                                                 const ModelLimits& limits, Log& log) {
  const QuestionAnsweringOptions& qa = options.question_answering;
  check_options(qa);
  const SplitSource source = source_of(split, options);
  const int64_t most = source.max_samples.value_or(INT64_MAX);
  std::vector<QaRow> rows = read_qa_rows(source.file);
  rows.resize(std::min(std::ssize(rows), most));
  const bool labelled = check_labels(rows, split, qa.version_2_with_negative, log);

  const WindowShape shape{
      .length = window_length(qa.max_seq_length, tokenizer, limits, source.file, log),
      .overlap = qa.doc_stride};
  QaWindows data(std::move(rows), tokenizer, shape, limits);
  if (split == Split::train) {
    warn_of_lost_answers(data, log);
    // run_qa.py applies the limit to the windows too, and the number of steps follows from that.
    data.keep_first(most);
  }
  return std::make_unique<QuestionAnswering>(std::move(data), labelled, qa);
}

}  // namespace lockstep
