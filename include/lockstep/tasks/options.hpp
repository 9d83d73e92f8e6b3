// The options that say what the data is and how it becomes examples.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep {

struct QuestionAnsweringOptions {
  int64_t max_seq_length = 384;
  int64_t doc_stride = 128;
  int64_t n_best_size = 20;
  int64_t max_answer_length = 30;
  bool version_2_with_negative = false;
  double null_score_diff_threshold = 0;
};

struct TaskOptions {
  std::string task = "question-answering";
  std::string train_file;
  std::string validation_file;
  std::string test_file;
  std::optional<int64_t> max_train_samples;
  std::optional<int64_t> max_eval_samples;
  std::optional<int64_t> max_predict_samples;
  QuestionAnsweringOptions question_answering;
};

}  // namespace lockstep
