// The options that `train` honours.
#include <cmath>

#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/task_table.hpp"
#include "report_flags.hpp"

namespace lockstep {
namespace {

constexpr Bounds count_bounds{.least = 1, .most = 1e12};
constexpr Bounds length_bounds{.least = 1, .most = 1 << 24};

void add_actions(OptionTable& table, TrainOptions& options) {
  table.section("What to do");
  table.add("do_train", options.do_train, "Train on --train_file.");
  table.add("do_eval", options.do_eval,
            "Evaluate on --validation_file at the end. An --eval_strategy implies it.");
  table.add("do_predict", options.do_predict, "Write predictions for --test_file.");
  table.custom("task", "NAME", "the model's",
               "The kind of data, loss and metrics: " + join(task_names()) + ".",
               [&options](const Setting& setting) {
                 const std::vector<std::string> tasks = task_names();
                 options.task.task = tasks[setting.choice(tasks)];
               });
  table.add("label_smoothing_factor", options.label_smoothing, zero_to_one,
            "The share of each label that the loss spreads over all tokens or classes.");
  table.add("seed", options.seed, not_negative, "Seeds new weights, dropout and the data's order.");
  table.rest_are_for_training();
  table.add("data_seed", options.data_seed, not_negative,
            "Seeds the data's order in place of --seed.");
}

void add_model(OptionTable& table, ModelOptions& model, HubOptions& hub) {
  table.section("Model");
  table.path("model_name_or_path", model.model_name_or_path,
             "A model's folder, or its name on the Hugging Face Hub.");
  table.path(
      "config_name", model.config_name,
      "A config's file, folder or name. With no --model_name_or_path, weights start at random.");
  table.path("tokenizer_name", model.tokenizer_name, "Take the tokenizer from here.");
  table.text("config_overrides", model.config_overrides,
             "Changes to the config, as key=value,key=value.");
  table.add("ignore_mismatched_sizes", model.ignore_mismatched_sizes,
            "Start a weight at random if the stored one has another shape.");
  add_hub_options(table, hub);
}

void add_data(OptionTable& table, TaskOptions& task) {
  table.section("Data");
  table
      .path(
          "train_file", task.train_file,
          "Training data: JSON (SQuAD's nested form too), JSON Lines, CSV, TSV, Parquet or Arrow, "
          "and for a language model plain text. A quoted pattern gives several files.")
      .for_training();
  table.path("validation_file", task.validation_file, "Evaluation data, in the same forms.");
  table.path("test_file", task.test_file, "Data to predict on, in the same forms.");
  table
      .add("max_train_samples", task.max_train_samples, count_bounds,
           "Train on only the first N examples.")
      .for_training();
  table.add("max_eval_samples", task.max_eval_samples, count_bounds,
            "Evaluate on only the first N examples.");
  table.add("max_predict_samples", task.max_predict_samples, count_bounds,
            "Predict on only the first N examples.");
  table.add("overwrite_cache", task.token_cache.overwrite,
            "Tokenize the data again, though the token cache has it.");
  table.add("preprocessing_num_workers", task.token_cache.threads, not_negative,
            "Threads on each rank that tokenize the data. 0 takes those of --threads.");
}

void add_question_answering(OptionTable& table, QuestionAnsweringOptions& qa) {
  table.section("Question answering", {"question-answering"});
  table.add("max_seq_length", qa.max_seq_length, length_bounds,
            "Tokens in a window, with the question. A longer context gets several windows. "
            "In text classification a longer row is cut, and the default is 128.");
  table.add("doc_stride", qa.doc_stride, not_negative, "Tokens that neighbouring windows share.");
  table.add("n_best_size", qa.n_best_size, length_bounds,
            "Starts and ends tried in each window, and answers kept for each question.");
  table.add("max_answer_length", qa.max_answer_length, length_bounds,
            "Tokens in the longest answer.");
  table.add("version_2_with_negative", qa.version_2_with_negative,
            "Some questions have no answer, as in SQuAD v2.");
  table.add("null_score_diff_threshold", qa.null_score_diff_threshold, any_number,
            "Give no answer when that scores more than this above the best span.");
}

void add_causal_lm(OptionTable& table, CausalLmOptions& causal) {
  table.section("Causal language models", {"causal-lm"});
  table.add("block_size", causal.block_size, {.least = 2, .most = length_bounds.most},
            "Tokens in a block of text, and in the longest example that has a prompt.");
  table
      .text("text_column", causal.text_column,
            "The column that holds plain text. For seq2seq, the same as --source_column.")
      .also("dataset_text_field")
      .tasks.emplace_back("seq2seq");
  table.add("keep_linebreaks", causal.keep_linebreaks, "Keep the ends of a text file's lines.");
  table.add("validation_split_percentage", causal.validation_split_percentage,
            {.least = 0, .most = 99},
            "With no --validation_file, evaluate on the first N% of --train_file, and train on the "
            "rest.");
  table.path("chat_template", causal.chat_template,
             "A file with a Jinja template, in place of the tokenizer's own.");
}

void add_batches(OptionTable& table, TrainOptions& options) {
  table.section("Batches");
  BatchOptions& batches = options.batches;
  table
      .add("per_device_train_batch_size", batches.per_device_train_batch_size, batch_bounds,
           "Training examples (windows, blocks) on each rank at a time.")
      .also("per_gpu_train_batch_size")
      .for_training();
  table
      .add("per_device_eval_batch_size", batches.per_device_eval_batch_size, batch_bounds,
           "Evaluation examples on each rank at a time.")
      .also("per_gpu_eval_batch_size");
  table.rest_are_for_training();
  table.add("gradient_accumulation_steps", batches.gradient_accumulation_steps, batch_bounds,
            "Batches on each rank for one update.");
  table.add("num_train_epochs", batches.num_train_epochs, {.least = 0, .most = 1e6},
            "Passes over the data. It may be fractional.");
  table.add("max_steps", batches.max_steps, {.most = step_bounds.most},
            "If positive, the number of updates, in place of --num_train_epochs.");
  table.add("dataloader_drop_last", batches.drop_last, "Leave out an epoch's last, short batch.");
  table.custom("train_sampling_strategy", "random|sequential", "random",
               "The order of the training data.", [&options](const Setting& setting) {
                 if (setting.means("group_by_length")) {
                   options.notes.push_back(no_effect_note(
                       "--train_sampling_strategy group_by_length", nothing_to_group));
                 } else {
                   options.batches.shuffle = setting.choice({"random", "sequential"}) == 0;
                 }
               });
}

void add_optimizer(OptionTable& table, TrainOptions& options) {
  table.section("Optimizer");
  table.rest_are_for_training();
  OptimizerOptions& optimizer = options.optimizer;
  table.custom("optim", "NAME", "adamw_torch",
               "sgd, or AdamW under any of Trainer's names for it with 32-bit state.",
               [&options](const Setting& setting) { read_optimizer_name(setting, options); });
  table.custom("optim_args", "TEXT", "", "For sgd: momentum=X.");
  table.add("weight_decay", optimizer.weight_decay, not_negative,
            "Weight decay. Biases and norms are spared.");
  table.add("adam_beta1", optimizer.beta1, zero_to_below_one, "Decay of Adam's first moment.");
  table.add("adam_beta2", optimizer.beta2, zero_to_below_one, "Decay of Adam's second moment.");
  table.add("adam_epsilon", optimizer.epsilon, positive, "Added to Adam's denominator.");
  table.add("max_grad_norm", optimizer.max_grad_norm, not_negative,
            "Clip the whole gradient to this norm. 0 turns clipping off.");
}

void add_steps(OptionTable& table, const char* name, double& steps, const char* help) {
  table.add(name, steps, step_bounds, help).apply = [&steps](const Setting& setting) {
    steps = setting.real(step_bounds);
    if (steps > 1 && steps != std::floor(steps)) {
      setting.refuse("expected a whole number, or a share below 1");
    }
  };
}

void add_schedule(OptionTable& table, ScheduleOptions& schedule) {
  table.section("Learning rate");
  table.rest_are_for_training();
  table.add("learning_rate", schedule.learning_rate, not_negative, "The rate at its peak.");
  table.custom("lr_scheduler_type", "NAME", "linear",
               "linear, cosine, cosine_with_restarts, cosine_with_min_lr, "
               "cosine_warmup_with_min_lr, warmup_stable_decay, polynomial, inverse_sqrt, constant "
               "or constant_with_warmup.",
               [&schedule](const Setting& setting) { read_schedule_name(setting, schedule); });
  table.custom("lr_scheduler_kwargs", "JSON", "",
               "The schedule's own arguments, under Trainer's names, such as {\"min_lr\": 1e-6}.");
  add_steps(table, "warmup_steps", schedule.warmup_steps,
            "Updates over which the rate rises. Below 1, a share of all updates.");
  table.add("warmup_ratio", schedule.warmup_ratio, zero_to_one,
            "The warm-up as a share of all updates, if --warmup_steps is 0.");
}

void add_evaluation(OptionTable& table, Draft& draft) {
  table.section("Evaluation and the best model");
  TrainOptions& options = draft.options;
  table
      .choice("eval_strategy", options.evaluation.strategy, {"no", "steps", "epoch"},
              "When to evaluate during training.")
      .also("evaluation_strategy");
  table.add("eval_on_start", options.eval_on_start, "Evaluate before the first update.");
  table.rest_are_for_training();
  add_steps(table, "eval_steps", options.evaluation.steps,
            "Updates between evaluations. Below 1, a share of all updates.");
  table.last().fallback = "--logging_steps";
  table.last().takes_none = true;
  table.add("eval_delay", options.eval_delay, not_negative,
            "Updates or epochs, as the strategy is, before the first evaluation.");
  table.add("load_best_model_at_end", options.best.load_best_model_at_end,
            "End with the best model. Each new best is saved, whatever the --save_strategy.");
  table.text("metric_for_best_model", options.best.metric,
             "The metric that decides which model is best; loss with --load_best_model_at_end.");
  table.add(
      "greater_is_better", draft.greater_is_better,
      "Whether that metric should rise. True unless it is perplexity or mse, or ends in loss.");
  table.add("early_stopping_patience", options.best.early_stopping_patience, not_negative,
            "Stop after N evaluations in a row without improvement. 0 never stops.");
  table.add("early_stopping_threshold", options.best.early_stopping_threshold, not_negative,
            "An improvement counts only if it is larger than this.");
}

void add_output(OptionTable& table, TrainOptions& options) {
  table.section("Checkpoints");
  OutputOptions& output = options.output;
  table.path("output_dir", output.output_dir, "Where checkpoints, results and the model go.");
  table.rest_are_for_training();
  table.add("overwrite_output_dir", output.overwrite_output_dir,
            "Start afresh, though --output_dir holds an earlier run.");
  table.custom("resume_from_checkpoint", "PATH", "",
               "Go on from this checkpoint; true or latest takes the newest in --output_dir.",
               [&output](const Setting& setting) {
                 if (const std::optional<bool> truth = parse_boolean(setting.text())) {
                   output.resume_from_checkpoint = *truth ? "latest" : "";
                 } else {
                   output.resume_from_checkpoint = setting.path();
                 }
               });
  table.choice("save_strategy", options.saving.strategy, {"no", "steps", "epoch", "best"},
               "When to write a checkpoint.");
  add_steps(table, "save_steps", options.saving.steps,
            "Updates between checkpoints. Below 1, a share of all updates.");
  table.add("save_total_limit", output.save_total_limit, any_number,
            "Checkpoints to keep, the best among them. 0 keeps all.");
  table.add("save_only_model", output.save_only_model,
            "Leave out the optimizer's state. Such a checkpoint cannot be resumed.");
  table.add("keep_optimizer_last", output.keep_optimizer_last, not_negative,
            "Only the newest N checkpoints keep the optimizer's state. 0 leaves it in all.");

  table.section("Logging");
  table.add("disable_tqdm", output.disable_progress_bar, "Show no progress bar.");
  table.text("run_name", output.run_name, "A name for the run.");
  add_report_options(table, options);
  table.rest_are_for_training();
  table.choice("logging_strategy", options.logging.strategy, {"no", "steps", "epoch"},
               "When to log the loss.");
  add_steps(table, "logging_steps", options.logging.steps,
            "Updates between log lines. Below 1, a share of all updates.");
  table.add("logging_first_step", options.logging_first_step, "Log the first update too.");
  table.add(
      "profile", output.profile,
      "Time every op, collective and wait in the steps. Prints a table and writes profile.json.");
}

void add_machine(OptionTable& table, Draft& draft) {
  table.section("Ranks and devices");
  TrainOptions& options = draft.options;
  ParallelOptions& parallel = options.parallel;
  table
      .add("zero_stage", parallel.zero_stage, stage_bounds,
           "1 shards the optimizer's state over the ranks, 2 the gradients too, 3 the weights too.")
      .for_training()
      .value_name = "0|1|2|3";
  table
      .add("gradient_checkpointing", parallel.gradient_checkpointing,
           "Keep only each block's input, and compute its activations again in the backward pass.")
      .for_training();
  table
      .add("offload_optimizer", parallel.offload_optimizer,
           "On a GPU, keep the optimizer's state in the host's memory.")
      .for_training();
  table.add("offload_param", parallel.offload_param,
            "On a GPU, keep the shards of the weights in the host's memory. Needs --zero_stage 3.");
  table.custom("deepspeed", "JSON", "", "A DeepSpeed config: a file, or the JSON itself.");
  add_device_options(table, draft);
}

}  // namespace

void add_hub_options(OptionTable& table, HubOptions& hub) {
  table.path("cache_dir", hub.cache_dir,
             "Where downloads and tokenized data are kept, in place of HF_HOME.");
  table.text("model_revision", hub.revision, "The branch, tag or commit on the Hub.");
  table.custom("token", "TOKEN", "",
               "A Hub access token, in place of HF_TOKEN. It is never printed or saved.",
               [&hub](const Setting& setting) {
                 if (setting.is_list) throw InputError("{}: expected one value", setting.label());
                 // Older scripts give a truth value here, to ask for the stored token.
                 if (!parse_boolean(setting.text())) hub.token = Secret(setting.text());
               });
  table.last().also("use_auth_token").form = Form::secret;
}

void add_device_options(OptionTable& table, Draft& draft) {
  TrainOptions& options = draft.options;
  table.choice("device", options.device.device, {"auto", "cpu", "cuda"}, "Where to compute.");
  table.add("use_cpu", draft.use_cpu, "The same as --device cpu.").also("no_cuda");
  table.add("tf32", options.device.tf32, "Let a GPU multiply matrices in TF32.");
  table.add("threads", options.device.threads, {.least = 0, .most = 4096},
            "Threads on each rank. 0 takes the rank's share of the cores.");
  table
      .add("stall_timeout", options.stall_timeout, {.least = 0, .most = 1e9},
           "End the job when a rank has made no progress for this long. 0 waits for ever.")
      .value_name = "SECONDS";
}

OptionTable train_table(Draft& draft) {
  OptionTable table;
  TrainOptions& options = draft.options;
  add_actions(table, options);
  add_model(table, options.model, options.hub);
  add_data(table, options.task);
  add_dataset_options(table, draft.options.dataset);
  add_question_answering(table, options.task.question_answering);
  add_causal_lm(table, options.task.causal_lm);
  add_seq2seq_options(table, options);
  add_image_options(table, options);
  add_text_classification_options(table, options.task.text_classification);
  add_tuning_options(table, draft);
  add_batches(table, options);
  add_optimizer(table, options);
  add_schedule(table, options.schedule);
  add_evaluation(table, draft);
  add_output(table, options);
  add_stopping_options(table, options);
  add_machine(table, draft);
  add_precision_options(table, draft);
  add_training_precision_options(table, draft);
  add_placement_options(table, draft);
  add_foreign_options(table);
  // clang-format off
  table.next_edition({
      "block_size", "text_column", "keep_linebreaks", "validation_split_percentage",
      "chat_template", "use_peft", "lora_r", "lora_alpha", "lora_dropout", "lora_target_modules",
      "lora_modules_to_save", "freeze", "keep_optimizer_last", "save_dtype", "dtype",
      "offload_optimizer", "offload_param", "model_type", "streaming", "low_cpu_mem_usage",
      "attn_implementation", "use_fast_tokenizer", "lora_task_type", "use_rslora", "use_dora",
      "load_in_8bit", "load_in_4bit", "packing"});
  table.next_edition({
      "source_column", "target_column", "source_lang", "target_lang", "source_prefix",
      "max_source_length", "max_target_length", "val_max_target_length", "predict_with_generate",
      "generation_max_length", "generation_num_beams", "num_beams", "generation_config",
      "metric_command", "metric_command_timeout", "sortish_sampler", "ignore_pad_token_for_loss",
      "lang", "resize_position_embeddings", "forced_bos_token"});
  // clang-format on
  table.next_edition(
      {"pipeline_parallel_size", "device_map", "max_memory", "no_split_module_classes"});
  table.next_edition({"max_time", "stop_margin", "background_save"});
  table.next_edition({"train_dir", "validation_dir", "test_dir", "train_val_split",
                      "label_column_name", "image_processor_name", "augment", "image_column_name"});
  table.next_edition({"stall_timeout"});
  table.next_edition({"wandb_sync_timeout"});
  table.next_edition({"task_name", "sentence_columns", "do_regression", "dataset_revision",
                      "train_split_name", "validation_split_name", "test_split_name", "profile"});
  return table;
}

}  // namespace lockstep
