// The flags of run_glue.py.
#include <cctype>

#include "draft.hpp"

namespace lockstep {

void add_text_classification_options(OptionTable& table, TextClassificationOptions& options) {
  const std::string task = "text-classification";
  for (Option& earlier : table.options_from(0)) {
    if (earlier.name == "max_seq_length" || earlier.name == "label_column_name") {
      earlier.tasks.push_back(task);
    }
  }
  table.section("Text classification", {task});
  table.text(
      "task_name", options.glue_task,
      "A GLUE task, such as mrpc, which gives the columns, classes and metrics. Unless files "
      "or a data set are given, it is read from nyu-mll/glue.");
  table.list("sentence_columns", options.sentence_columns,
             "The column of the text, or the two of a pair. By default sentence1 and sentence2, or "
             "the first that hold text.");
  table.add("do_regression", options.regression,
            "Whether the labels are amounts and not classes. By default, if they have a decimal "
            "point.");
}

void settle_text_classification(Draft& draft) {
  TaskOptions& task = draft.options.task;
  TextClassificationOptions& options = task.text_classification;
  if (draft.find("max_seq_length") != nullptr) {
    options.max_seq_length = task.question_answering.max_seq_length;
  }
  options.label_column = task.images.label_column;
  std::string& glue = options.glue_task;
  for (char& c : glue) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const bool is_implied = !glue.empty() || !options.sentence_columns.empty() || options.regression;
  if (task.task.empty() && is_implied) task.task = "text-classification";

  DatasetOptions& dataset = draft.options.dataset;
  if (glue.empty() || !dataset.name.empty() || task.task != "text-classification") return;
  if (!(task.train_file + task.validation_file + task.test_file).empty()) return;
  dataset.name = "nyu-mll/glue";
  dataset.config = glue;
  if (glue != "mnli") return;
  if (dataset.validation_split.empty()) dataset.validation_split = "validation_matched";
  if (dataset.test_split.empty()) dataset.test_split = "test_matched";
  draft.options.notes.emplace_back(
      "MNLI's matched splits are scored; for the others, run again with --task_name "
      "mnli_mismatched and the trained model");
}

}  // namespace lockstep
