// Puts the sources of options together, and checks the options against each other.
#include "lockstep/config/train_options.hpp"

#include <algorithm>

#include "agent_spelling.hpp"
#include "command_line.hpp"
#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/task_table.hpp"
#include "opennmt_flags.hpp"
#include "report_flags.hpp"

namespace lockstep {
namespace {

// One note for them all, since a training command is often reused to evaluate.
void note_training_options(const OptionTable& table, Draft& draft) {
  draft.given.erase("resume_from_checkpoint");  // The start-up summary has a warning for it.
  TrainOptions& options = draft.options;
  if (options.task.hold_out_validation) draft.given.erase("train_file");
  if (options.parallel.zero_stage == 3) draft.given.erase("zero_stage");
  options.tuning = {};
  options.parallel.gradient_checkpointing = false;
  options.parallel.offload_optimizer = false;
  draft.use_peft.reset();
  std::vector<std::string> flags;
  for (const Option& option : table.options()) {
    if (option.training_only && draft.given.erase(option.name) > 0) {
      flags.push_back("--" + option.name);
    }
  }
  if (flags.empty()) return;
  options.notes.push_back("no effect here, as --do_train is not given: " + join(flags));
}

void settle_interval(Draft& draft, const Interval& interval, const char* strategy_flag,
                     const char* steps_flag) {
  if (interval.strategy != Strategy::steps) {
    draft.note_no_effect({steps_flag}, fmt::format("--{} is not steps", strategy_flag));
  } else if (interval.steps == 0) {
    throw InputError("--{} steps needs --{} above 0", strategy_flag, steps_flag);
  }
}

void settle_intervals(Draft& draft) {
  TrainOptions& options = draft.options;
  if (draft.find("eval_steps") == nullptr || options.evaluation.steps == 0) {
    options.evaluation.steps = options.logging.steps;
    // It has this effect, whatever the logging strategy is.
    if (options.evaluation.strategy == Strategy::steps) draft.given.erase("logging_steps");
  }
  settle_interval(draft, options.logging, "logging_strategy", "logging_steps");
  settle_interval(draft, options.evaluation, "eval_strategy", "eval_steps");
  settle_interval(draft, options.saving, "save_strategy", "save_steps");
  if (options.evaluation.strategy == Strategy::no && options.eval_delay > 0) {
    draft.note_no_effect({"eval_delay"}, "there is no --eval_strategy");
  }
}

void settle_validation(Draft& draft) {
  TrainOptions& options = draft.options;
  TaskOptions& task = options.task;
  options.do_eval = evaluates_at_all(options);
  // Whether a data set has a validation split is seen only when it has been found.
  if (options.do_eval && task.validation_file.empty() && !options.dataset.name.empty()) return;
  const bool can_hold_out =
      task.task.empty() || options.opennmt || task_named(task.task).holds_out_validation;
  task.hold_out_validation =
      options.do_eval && task.validation_file.empty() && !task.train_file.empty() && can_hold_out;
  if (!task.hold_out_validation) {
    draft.note_no_effect({"validation_split_percentage"}, options.do_eval
                                                              ? "there is a --validation_file"
                                                              : "--do_eval is not given");
  } else if (task.causal_lm.validation_split_percentage == 0) {
    throw InputError(
        "evaluation needs --validation_file, or --validation_split_percentage above 0");
  }
}

void settle_actions(Draft& draft) {
  const TrainOptions& options = draft.options;
  if (!options.do_train && !options.do_eval && !options.do_predict) {
    throw InputError("there is nothing to do: give --do_train, --do_eval or --do_predict");
  }
  if (options.model.model_name_or_path.empty() && options.model.config_name.empty() &&
      !options.opennmt) {
    throw InputError("give --model_name_or_path, or --config_name to start from random weights");
  }
  const auto require_file = [&](bool wanted, const char* work, const char* flag,
                                const std::string& file) {
    if (!wanted || !file.empty() || draft.is_plan || !options.dataset.name.empty()) return;
    throw InputError("{} needs --{} or --dataset_name", work, flag);
  };
  const TaskOptions& task = options.task;
  require_file(options.do_train, "training", "train_file", task.train_file);
  require_file(options.do_eval && !task.hold_out_validation, "evaluation", "validation_file",
               task.validation_file);
  require_file(options.do_predict, "prediction", "test_file", task.test_file);
  if (!options.do_eval) {
    draft.note_no_effect({"validation_file", "max_eval_samples"}, "--do_eval is not given");
  }
  if (!options.do_predict) {
    draft.note_no_effect({"test_file", "max_predict_samples"}, "--do_predict is not given");
  }
  if (options.model.model_name_or_path.empty()) {
    draft.note_no_effect({"ignore_mismatched_sizes"}, "no weights are loaded");
  }
}

void settle_best_model(Draft& draft) {
  TrainOptions& options = draft.options;
  BestModelOptions& best = options.best;
  if (best.metric.starts_with("eval_")) best.metric.erase(0, 5);
  if (best.load_best_model_at_end && best.metric.empty()) best.metric = "loss";
  const bool falls =
      best.metric.ends_with("loss") || best.metric == "perplexity" || best.metric == "mse";
  best.greater_is_better = draft.greater_is_better.value_or(!best.metric.empty() && !falls);

  const bool evaluates = options.evaluation.strategy != Strategy::no;
  const auto require_metric = [&](bool wanted, std::string_view who) {
    if (!wanted || !options.do_train) return;
    if (!evaluates) throw InputError("{} needs --eval_strategy steps or epoch", who);
    if (best.metric.empty()) throw InputError("{} needs --metric_for_best_model", who);
  };
  require_metric(best.load_best_model_at_end, "--load_best_model_at_end");
  require_metric(best.early_stopping_patience > 0, "--early_stopping_patience");
  require_metric(options.saving.strategy == Strategy::best, "--save_strategy best");

  if (!options.do_train || !evaluates) {
    draft.note_no_effect({"metric_for_best_model"}, "nothing is evaluated during training");
    best = {};
  }
  if (best.metric.empty()) draft.note_no_effect({"greater_is_better"}, "no best model is tracked");
  if (best.early_stopping_patience == 0) {
    draft.note_no_effect({"early_stopping_threshold"}, "there is no early stopping");
  }
  if (options.saving.strategy == Strategy::no && !best.load_best_model_at_end) {
    draft.note_no_effect({"save_total_limit", "save_only_model", "keep_optimizer_last"},
                         "--save_strategy is no");
  }
  if (options.output.save_only_model) {
    draft.note_no_effect({"keep_optimizer_last"}, "with --save_only_model, none has that state");
  }
}

void settle_sizes(Draft& draft) {
  TrainOptions& options = draft.options;
  if (options.batches.max_steps > 0) {
    draft.note_no_effect({"num_train_epochs"}, "--max_steps overrides it");
  } else if (options.do_train && options.batches.num_train_epochs == 0) {
    throw InputError("training needs --num_train_epochs or --max_steps above 0");
  }
  if (!options.task.question_answering.version_2_with_negative) {
    draft.note_no_effect({"null_score_diff_threshold"}, "--version_2_with_negative is not given");
  }
  options.output.save_total_limit = std::max<int64_t>(0, options.output.save_total_limit);
}

// A task that follows from the model and the data is checked when those are known.
void check_task(const TrainOptions& options) {
  if (options.task.task.empty() || options.opennmt) return;
  if (const auto check = task_named(options.task.task).check) check(options.task);
}

void sort_flags_by_task(const OptionTable& table, Draft& draft) {
  for (const Option& option : table.options()) {
    if (draft.find(option.name) == nullptr) continue;
    for (const std::string& task : option.tasks) {
      draft.options.flags_by_task[task].push_back("--" + option.name);
    }
  }
}

OptionTable read_trainer_flags(Draft& draft, const std::vector<std::string>& arguments) {
  OptionTable table = train_table(draft);
  draft.given = read_arguments(arguments, table, draft.options.notes);
  table.apply(draft.given, draft.options.notes);
  return table;
}

}  // namespace

void settle_places(Draft& draft) {
  TrainOptions& options = draft.options;
  if (options.output.output_dir.empty()) throw InputError("--output_dir is empty");
  if (options.hub.revision.empty()) throw InputError("--model_revision is empty");
  const auto is_local = [](const std::string& name) { return name.empty() || is_there(name); };
  const ModelOptions& model = options.model;
  if (options.hub.revision != "main" && is_local(model.model_name_or_path) &&
      is_local(model.config_name) && is_local(model.tokenizer_name)) {
    draft.note_no_effect({"model_revision"}, "nothing comes from the Hub");
  }
  if (options.parallel.offload_param && options.parallel.zero_stage != 3) {
    throw InputError("--offload_param needs --zero_stage 3, since it moves shards of the weights");
  }
  if (!draft.use_cpu) return;
  if (options.device.device == DeviceChoice::cuda) {
    throw InputError("{} contradicts --device cuda", draft.given.at("use_cpu").label());
  }
  options.device.device = DeviceChoice::cpu;
}

TrainOptions read_train_options(Draft& draft, const std::vector<std::string>& arguments,
                                int ranks) {
  const OptionTable table = are_opennmt_flags(arguments)
                                ? read_opennmt_flags(draft, arguments, ranks)
                                : read_trainer_flags(draft, arguments);
  TrainOptions& options = draft.options;
  if (draft.is_plan && !options.do_eval && !options.do_predict) options.do_train = true;
  settle_placement(draft, ranks);
  if (const Setting* config = draft.find("deepspeed"); config != nullptr && !config->means("")) {
    merge_deepspeed(*config, ranks / static_cast<int>(options.parallel.pipeline_parallel_size),
                    draft);
    settle_placement(draft, ranks);  // The config may ask for offloading.
  }
  read_optimizer_arguments(draft);
  read_schedule_arguments(draft);
  settle_text_classification(draft);
  check_task(options);
  settle_dataset(draft);
  settle_images(draft);
  settle_validation(draft);
  if (!draft.options.do_train) note_training_options(table, draft);
  settle_intervals(draft);
  settle_actions(draft);
  settle_best_model(draft);
  settle_sizes(draft);
  settle_agent(options);
  settle_places(draft);
  settle_seq2seq(draft);
  settle_tuning(draft);
  settle_precision(draft);
  settle_reports(table, draft);
  sort_flags_by_task(table, draft);
  name_downloads(options);
  return std::move(draft.options);
}

TrainOptions parse_download_options(const std::vector<std::string>& arguments) {
  Draft draft;
  read_trainer_flags(draft, arguments);
  settle_text_classification(draft);
  TrainOptions& options = draft.options;
  options.do_eval = evaluates_at_all(options);
  name_downloads(options);
  if (options.hub.download_flags.empty() && options.dataset.name.empty()) {
    throw InputError("there is nothing to download: give --model_name_or_path or --dataset_name");
  }
  return std::move(draft.options);
}

TrainOptions parse_train_options(const std::vector<std::string>& arguments, int ranks) {
  Draft draft;
  return read_train_options(draft, arguments, ranks);
}

}  // namespace lockstep
