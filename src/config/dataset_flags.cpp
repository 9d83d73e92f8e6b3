// The flags that name a data set, and those that `lockstep download` would need for a run.
#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/data/named_dataset.hpp"

namespace lockstep {

void add_dataset_options(OptionTable& table, DatasetOptions& dataset) {
  table.section("Data sets by name");
  table.path("dataset_name", dataset.name,
             "A data set's folder, or its name on the Hub. It gives each split that has no file.");
  table.text("dataset_config_name", dataset.config, "Which of its configs, if it has several.");
  table.text("dataset_revision", dataset.revision, "Its branch, tag or commit on the Hub.");
  table.text("train_split_name", dataset.train_split, "The split to train on, in place of train.");
  table.text("validation_split_name", dataset.validation_split,
             "The split to evaluate on, in place of validation.");
  table.text("test_split_name", dataset.test_split, "The split to predict on, in place of test.");
}

void settle_dataset(Draft& draft) {
  const TrainOptions& options = draft.options;
  const TaskOptions& task = options.task;
  if (options.dataset.name.empty()) {
    draft.note_no_effect({"dataset_config_name", "dataset_revision", "train_split_name",
                          "validation_split_name", "test_split_name"},
                         "there is no --dataset_name");
    return;
  }
  if (!(task.images.train_dir + task.images.validation_dir + task.images.test_dir).empty()) {
    throw InputError(
        "give folders of images, such as --train_dir, or --dataset_name, but not both");
  }
  if (is_there(options.dataset.name)) {
    draft.note_no_effect({"dataset_revision"}, "the data set is a folder");
  }
  const char* const why = "the run takes no such split from the data set";
  if (!task.train_file.empty()) draft.note_no_effect({"train_split_name"}, why);
  if (!task.validation_file.empty() || !evaluates_at_all(options)) {
    draft.note_no_effect({"validation_split_name"}, why);
  }
  if (!task.test_file.empty() || !options.do_predict)
    draft.note_no_effect({"test_split_name"}, why);
}

void name_downloads(TrainOptions& options) {
  std::string flags;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) flags += fmt::format(" --{} {}", flag, shell_word(value));
  };
  add("model_name_or_path", options.model.model_name_or_path);
  add("config_name", options.model.config_name);
  add("tokenizer_name", options.model.tokenizer_name);
  add("image_processor_name", options.task.images.processor_name);
  add("model_revision", options.hub.revision == "main" ? "" : options.hub.revision);
  if (!options.dataset.name.empty() && !is_there(options.dataset.name)) {
    flags += " " + flags_of_dataset(options.dataset);
    if (options.do_train) flags += " --do_train";
    if (options.do_eval) flags += " --do_eval";
    if (options.do_predict) flags += " --do_predict";
  }
  options.hub.download_flags = flags.erase(0, 1);
}

}  // namespace lockstep
