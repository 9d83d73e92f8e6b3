// The options that say what the data is and how it becomes examples.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

class Crew;

struct QuestionAnsweringOptions {
  int64_t max_seq_length = 384;
  int64_t doc_stride = 128;
  int64_t n_best_size = 20;
  int64_t max_answer_length = 30;
  bool version_2_with_negative = false;
  double null_score_diff_threshold = 0;
};

struct CausalLmOptions {
  std::optional<int64_t> block_size;  // Also the limit on an example with a prompt.
  std::string text_column;            // Empty: found from the rows.
  bool keep_linebreaks = true;
  // Without a validation file, this share of the training file's start is held out.
  int64_t validation_split_percentage = 5;
  std::string chat_template;  // A file, in place of the tokenizer's own template.
};

struct Seq2SeqOptions {
  // One that is empty is the first or the second column of `columns_from`.
  std::string source_column;
  std::string target_column;
  std::string columns_from;  // A file; empty for the split's own.
  // Both or neither. In place of columns, they name the fields of a row's "translation".
  std::string source_lang;
  std::string target_lang;
  std::string source_prefix;
  // In tokens, with the end-of-sequence token.
  int64_t max_source_length = 1024;
  int64_t max_target_length = 128;
  std::optional<int64_t> val_max_target_length;  // Of the validation and test splits.
};

struct ImageOptions {
  // Each holds a folder for each class, or images and a metadata file.
  std::string train_dir;
  std::string validation_dir;
  std::string test_dir;
  double train_val_split = 0.15;  // The share of train_dir that hold_out_validation takes.
  bool augment = true;
  std::string label_column = "label";  // Of a metadata file.
  std::string processor_name;          // Empty for the model's own preprocessor_config.json.
  std::string image_column = "image";  // Of Parquet and Arrow files.
};

struct TextClassificationOptions {
  std::string glue_task;  // It gives the columns, the classes and the metrics.
  int64_t max_seq_length = 128;
  std::vector<std::string> sentence_columns;  // One or two. Empty: found from the rows.
  std::string label_column = "label";
  std::optional<bool> regression;  // Unset: if the labels are not whole numbers.
};

struct TokenCacheOptions {
  std::string folder;  // Empty: nothing is kept. A run finds the usual one with token_cache_folder.
  bool overwrite = false;
  int64_t threads = 0;   // Of each rank; 0 for all that it has.
  Crew* crew = nullptr;  // Those that share the tokenizing; null to do it alone.
};

struct TaskOptions {
  std::string task;  // Empty: it follows from the model.
  std::string train_file;
  std::string validation_file;
  std::string test_file;
  std::optional<int64_t> max_train_samples;
  std::optional<int64_t> max_eval_samples;
  std::optional<int64_t> max_predict_samples;
  QuestionAnsweringOptions question_answering;
  CausalLmOptions causal_lm;
  // The training file also gives the validation split, as run_clm.py's does when there is no other.
  bool hold_out_validation = false;
  Seq2SeqOptions seq2seq;
  ImageOptions images;
  TextClassificationOptions text_classification;
  TokenCacheOptions token_cache;
};

}  // namespace lockstep
