#include "question_answering.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/answer_scores.hpp"
#include "parallel_for.hpp"
#include "prediction_files.hpp"
#include "qa_examples.hpp"
#include "span_decoding.hpp"

namespace lockstep {
namespace {

class QuestionAnswering final : public CachedDataset {
 public:
  QuestionAnswering(QaRequest request, const QuestionAnsweringOptions& options,
                    const TokenizingContext& context)
      : CachedDataset(tokenize_questions(request, context)),
        request_(std::move(request)),
        options_(options),
        tokenizer_(context.tokenizer),
        limits_(context.limits) {}

  std::vector<std::string> metric_names() const override {
    if (!request_.for_scoring) return with_texts().metric_names();
    const std::vector<QaRow> rows = questions_in(*this).rows;
    std::vector<std::string> names;
    for (Metric& metric : metrics_of(rows, std::vector<DecodedAnswer>(rows.size()))) {
      names.push_back(std::move(metric.name));
    }
    return names;
  }

  Metrics score(const Outputs& outputs, const fs::path& folder,
                const std::string& prefix) const override {
    if (!request_.for_scoring) return with_texts().score(outputs, folder, prefix);
    if (std::ssize(outputs) != size()) {
      throw RunError("got outputs for {} of {}", outputs.size(), counted(size(), "window"));
    }
    const AskedQuestions questions = questions_in(*this);
    std::vector<DecodedAnswer> answers(questions.rows.size());
    for_each_in_parallel(std::ssize(answers), [&](int64_t row) {
      answers[row] = decode(*questions.rows[row].context, questions.windows[row], outputs);
    });
    write_prediction_files(questions.rows, answers, options_.version_2_with_negative, folder,
                           prefix);
    return metrics_of(questions.rows, answers);
  }

 private:
  // No run scores its training split, which is therefore stored without texts.
  QuestionAnswering with_texts() const {
    QaRequest request = request_;
    request.for_scoring = true;
    const TokenCacheOptions not_kept;
    Log silent;
    return {std::move(request), options_, {tokenizer_, limits_, not_kept, silent}};
  }

  DecodedAnswer decode(std::string_view context, Range ids, const Outputs& outputs) const {
    std::vector<WindowLogits> windows;
    for (int64_t id = ids.begin; id < ids.end; ++id) {
      if (std::ssize(outputs[id]) != 2 * tokens(id)) {
        throw RunError("window {} has {}, but got {}", id, counted(tokens(id), "token"),
                       counted(std::ssize(outputs[id]), "logit"));
      }
      windows.push_back({window_in(*this, id), outputs[id]});
    }
    return decode_answer(context, windows, options_);
  }

  Metrics metrics_of(const std::vector<QaRow>& rows,
                     const std::vector<DecodedAnswer>& answers) const {
    if (!is_labelled()) return {};
    std::vector<AnsweredQuestion> questions(answers.size());
    for (size_t i = 0; i < answers.size(); ++i) {
      questions[i].prediction = answers[i].text;
      for (const Answer& gold : rows[i].answers) questions[i].golds.push_back(gold.text);
    }
    return options_.version_2_with_negative ? squad_v2_scores(questions)
                                            : squad_v1_scores(questions);
  }

  QaRequest request_;
  QuestionAnsweringOptions options_;
  Tokenizer tokenizer_;
  ModelLimits limits_;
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

}  // namespace

std::unique_ptr<Dataset> load_question_answering(Split split, const TaskOptions& options,
                                                 const Tokenizer& tokenizer,
                                                 const ModelLimits& limits, Log& log) {
  const QuestionAnsweringOptions& qa = options.question_answering;
  check_options(qa);
  const SplitSource source = source_of(split, options);
  const WindowShape shape{
      .length = window_length(qa.max_seq_length, tokenizer, limits, source.file, log),
      .overlap = qa.doc_stride};
  return std::make_unique<QuestionAnswering>(
      QaRequest{split, source, shape, qa.version_2_with_negative, split != Split::train}, qa,
      TokenizingContext{tokenizer, limits, options.token_cache, log});
}

}  // namespace lockstep
