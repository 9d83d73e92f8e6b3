#include "lockstep/tasks/task_table.hpp"

#include <algorithm>

#include "causal_lm.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/images.hpp"
#include "question_answering.hpp"
#include "seq2seq.hpp"

namespace lockstep {
namespace {

ExampleLengths longest_window(const TaskOptions& options, const ModelLimits& limits) {
  return {std::min(options.question_answering.max_seq_length, limits.positions)};
}

void check_windows(const TaskOptions& options) {
  const QuestionAnsweringOptions& qa = options.question_answering;
  if (qa.doc_stride < qa.max_seq_length) return;
  throw InputError(
      "--doc_stride {} is the overlap of windows, so it must be below --max_seq_length {}",
      qa.doc_stride, qa.max_seq_length);
}

ExampleLengths longest_block(const TaskOptions& options, const ModelLimits& limits) {
  constexpr int64_t usual_block_size = 1024;
  return {std::min(options.causal_lm.block_size.value_or(usual_block_size), limits.positions)};
}

ExampleLengths longest_pair(const TaskOptions& options, const ModelLimits& /*limits*/) {
  return {options.seq2seq.max_source_length, options.seq2seq.max_target_length};
}

ExampleLengths every_patch(const TaskOptions& /*options*/, const ModelLimits& limits) {
  return {limits.positions};
}

std::vector<std::string> classes_of_images(const TaskOptions& options,
                                           const ModelConfig& /*config*/, bool trains) {
  if (!trains || (options.images.train_dir.empty() && options.train_file.empty())) return {};
  return training_classes(options);
}

std::vector<Task> all_tasks() {
  return {
      {.name = "question-answering",
       .load = load_question_answering,
       .longest = longest_window,
       .check = check_windows,
       .smooths_labels = false},
      {.name = "causal-lm",
       .load = load_causal_lm,
       .longest = longest_block,
       .holds_out_validation = true,
       .chats = true},
      {.name = "seq2seq", .load = load_seq2seq, .longest = longest_pair, .generates = true},
      {.name = image_task,
       .longest = every_patch,
       .classes = classes_of_images,
       .holds_out_validation = true},
      text_classification_task(),
  };
}

}  // namespace

std::vector<std::string> task_names() {
  std::vector<std::string> names;
  for (const Task& task : all_tasks()) names.emplace_back(task.name);
  return names;
}

Task task_named(std::string_view name) {
  for (const Task& task : all_tasks()) {
    if (task.name == name) return task;
  }
  throw InputError("--task {} is not known; the tasks are: {}", name, join(task_names()));
}

}  // namespace lockstep
