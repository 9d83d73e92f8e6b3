// OpenNMT's flags for the run as a whole: its length, ranks, checkpoints and log.
#include <algorithm>

#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "opennmt_draft.hpp"

namespace lockstep {
namespace {

void add_length_flags(Dialect& dialect, TrainOptions& options) {
  OptionTable& table = dialect.own;
  table.section("Steps and validation");
  dialect.rename("train_steps", "max_steps", "The number of updates.");
  table.custom("single_pass", "", "", "Train for one epoch instead.").form = Form::boolean;
  dialect.rename("valid_steps", "eval_steps", "Updates between validations. The last step has one.")
      .fallback = fmt::format("{}", options.evaluation.steps);
  table.add("early_stopping", options.best.early_stopping_patience, not_negative,
            "Stop when, since the best validation, N were worse by all criteria, or N were mixed.");
  table.custom("early_stopping_criteria", "ppl|accuracy...", "both", "What the best must improve.")
      .form = Form::list;
  table.custom("seed", "N", std::to_string(options.seed),
               "Seeds new weights, dropout and the data's order.",
               [&options](const Setting& setting) {
                 if (const int64_t seed = setting.integer(any_number); seed >= 0) {
                   options.seed = seed;
                 } else {
                   options.notes.push_back(fmt::format(
                       "-seed {} is taken as {}, so that the run can resume", seed, options.seed));
                 }
               });
}

void add_saving_flags(Dialect& dialect, OpenNmtOptions& options) {
  OptionTable& table = dialect.own;
  table.section("Checkpoints");
  dialect.rename("save_model", "output_dir", "The folder for the checkpoints and the final model.");
  dialect.rename("save_checkpoint_steps", "save_steps",
                 "Updates between checkpoints. 0 saves only the final model.");
  dialect
      .rename("keep_checkpoint", "save_total_limit",
              "Checkpoints to keep, early stopping's best among them. -1 keeps all.")
      .fallback = "-1";
  table.path("train_from", options.train_from,
             "Go on from a checkpoint, an output folder or OpenNMT's .pt file, with its model and "
             "vocabularies.");
  table.custom("reset_optim", "none|all|states|keep_states", "none",
               "With -train_from: states drops the optimizer's state, and all the step count too.");
}

void add_logging_flags(Dialect& dialect, OpenNmtDraft& draft) {
  OptionTable& table = dialect.own;
  table.section("Ranks and logging");
  table.custom("world_size", "N", "the launch's",
               "The ranks that mpirun or srun must have started.");
  table
      .custom("gpu_ranks", "N...", "",
              "Only checked against -world_size. Each rank takes a visible GPU, or the CPU if "
              "there is none.")
      .form = Form::list;
  dialect.rename("report_every", "logging_steps", "Updates between log lines.");
  table.path("log_file", draft.options.log_file, "Also append the step and validation lines here.");
  table
      .custom("tensorboard", "", "", "Write TensorBoard's events, as --report_to tensorboard does.")
      .form = Form::boolean;
  table.custom("tensorboard_log_dir", "PATH", "runs/ in -save_model", "Where those go.");
}

void settle_length(OpenNmtDraft& draft) {
  BatchOptions& batches = draft.run.options.batches;
  if (draft.is_set("single_pass")) {
    draft.run.note_no_effect({"train_steps", "num_train_epochs"}, "-single_pass overrides it");
    batches.max_steps = -1;
    batches.num_train_epochs = 1;
  } else if (draft.find("num_train_epochs") != nullptr) {
    if (draft.find("train_steps") == nullptr) batches.max_steps = -1;
  } else if (batches.max_steps <= 0) {
    draft.find("train_steps")
        ->refuse("a run needs an end; give a number of steps, or -single_pass");
  }
}

void settle_validation_steps(OpenNmtDraft& draft) {
  TrainOptions& options = draft.run.options;
  if (options.task.validation_file.empty()) {
    const auto& prefix = draft.options.corpus.prefix;
    const std::string why = prefix.empty() ? "there is no validation data"
                                           : fmt::format("there is no {}.valid.0.pt", prefix);
    if (options.do_eval || draft.find("eval_strategy") != nullptr) {
      throw InputError("nothing can be evaluated: {}", why);
    }
    draft.run.note_no_effect(
        {"valid_steps", "valid_batch_size", "early_stopping", "early_stopping_criteria"}, why);
    options.best.early_stopping_patience = 0;
    return;
  }
  if (draft.find("eval_strategy") == nullptr) options.evaluation.strategy = Strategy::steps;
  // Without this, the interval would follow that of logging, as Trainer's does.
  if (options.evaluation.strategy == Strategy::steps) {
    draft.run.given.emplace("eval_steps", Setting{.name = "valid_steps", .words = {""}});
    if (options.evaluation.steps == 0) draft.find("valid_steps")->refuse("it must be above 0");
  }
}

void settle_early_stopping(OpenNmtDraft& draft) {
  BestModelOptions& best = draft.run.options.best;
  if (draft.find("early_stopping") == nullptr || best.early_stopping_patience == 0) {
    draft.run.note_no_effect({"early_stopping_criteria"}, "there is no -early_stopping");
    return;
  }
  for (const char* other : {"early_stopping_patience", "early_stopping_threshold",
                            "metric_for_best_model", "greater_is_better"}) {
    if (const Setting* given = draft.find(other)) given->refuse("-early_stopping has its own rule");
  }
  std::vector<size_t> chosen;
  for (const Setting& criterion : draft.each_of("early_stopping_criteria")) {
    chosen.push_back(criterion.choice({"ppl", "accuracy"}));
  }
  for (size_t index = 0; const char* metric : {"perplexity", "accuracy"}) {
    if (chosen.empty() || std::ranges::count(chosen, index++) > 0) {
      best.joint_metrics.emplace_back(metric);
    }
  }
  best.metric = best.joint_metrics.front();
}

// Empty if the folder neither is a checkpoint with optimizer state nor holds one.
std::string newest_resumable(const fs::path& folder) {
  if (is_there(folder / optimizer_file_name)) return folder;
  std::string newest;
  for (const CheckpointEntry& entry : list_checkpoints(folder)) {
    if (entry.has_optimizer) newest = entry.folder;
  }
  return newest;
}

void note_what_the_model_decides(OpenNmtDraft& draft) {
  OpenNmtDraft unused{draft.run};
  OptionTable table;
  add_opennmt_model(table, unused);
  add_opennmt_data(table, unused);
  std::vector<std::string> flags;
  for (const Option& option : table.options()) {
    const bool sets_rate = option.name == "rnn_size" && draft.run.options.schedule.model_size > 1;
    if (option.section == "Data" || sets_rate) continue;
    if (const Setting* given = draft.find(option.name)) flags.push_back("-" + given->name);
  }
  if (flags.empty()) return;
  draft.run.options.notes.push_back(
      "no effect here, as -train_from gives the model and its words: " + join(flags));
}

void settle_train_from(OpenNmtDraft& draft) {
  std::string& from = draft.options.train_from;
  if (from.empty()) return draft.run.note_no_effect({"reset_optim"}, "there is no -train_from");
  from = find_saved_step(from);
  if (!is_there(from)) draft.find("train_from")->refuse("there is no such file or folder");
  if (const Setting* resume = draft.find("resume_from_checkpoint")) {
    resume->refuse("it contradicts -train_from");
  }
  const Setting* given = draft.find("reset_optim");
  const size_t reset =
      given != nullptr ? given->choice({"none", "keep_states", "states", "all"}) : 0;
  draft.options.keeps_step = reset < 3;
  TrainOptions& options = draft.run.options;
  if (reset < 2 && options.do_train && fs::is_directory(from)) {
    options.output.resume_from_checkpoint = newest_resumable(from);
  }
  if (options.output.resume_from_checkpoint.empty()) options.model.model_name_or_path = from;
  note_what_the_model_decides(draft);
}

void settle_output(OpenNmtDraft& draft) {
  TrainOptions& options = draft.run.options;
  const Setting* kept = draft.find("keep_checkpoint");
  if (options.saving.steps == 0 ||
      (kept != nullptr && kept->name == "keep_checkpoint" && kept->means("0"))) {
    options.saving.strategy = Strategy::no;
    draft.run.note_no_effect({"save_strategy"}, "-save_checkpoint_steps or -keep_checkpoint is 0");
    draft.run.given.erase(options.saving.steps == 0 ? "save_checkpoint_steps" : "keep_checkpoint");
  }
  options.report.tensorboard = options.report.tensorboard || draft.is_set("tensorboard");
  if (!options.report.tensorboard) {
    draft.run.note_no_effect({"tensorboard_log_dir"}, "-tensorboard is not given");
  }
  if (const Setting* folder = draft.find("tensorboard_log_dir")) {
    options.report.logging_dir = folder->path();
  }
}

}  // namespace

std::string find_saved_step(const std::string& path) {
  constexpr std::string_view infix = "_step_";
  constexpr std::string_view suffix = ".pt";
  const size_t at = path.rfind(infix);
  if (at == std::string::npos || !path.ends_with(suffix) || is_there(path)) return path;
  const size_t digits = at + infix.size();
  const std::string folder = fmt::format("{}/checkpoint-{}", path.substr(0, at),
                                         path.substr(digits, path.size() - suffix.size() - digits));
  return is_there(folder) ? folder : path;
}

void add_opennmt_run(Dialect& dialect, OpenNmtDraft& draft) {
  add_length_flags(dialect, draft.run.options);
  add_saving_flags(dialect, draft.options);
  add_logging_flags(dialect, draft);
}

void check_world_size(OpenNmtDraft& draft, int ranks) {
  const Setting* given = draft.find("world_size");
  const int64_t size = given != nullptr ? given->integer(batch_bounds) : ranks;
  if (size != ranks && draft.run.is_plan) {
    given->refuse(fmt::format("it contradicts --ranks {}", ranks));
  }
  if (size != ranks) {
    given->refuse(fmt::format(
        "{0} {1} started, and Lockstep starts none itself. Use 'mpirun -np {2} lockstep train ...' "
        "or 'srun --mpi=pmix --ntasks={2} lockstep train ...', or give -world_size {3}",
        counted(ranks, "rank"), ranks == 1 ? "was" : "were", size, ranks));
  }
  const std::vector<Setting> gpu_ranks = draft.each_of("gpu_ranks");
  for (const Setting& rank : gpu_ranks) {
    if (rank.integer(not_negative) < size) continue;
    draft.find("gpu_ranks")
        ->refuse(fmt::format(
            "it names rank {}, and the run has {}; these are ranks, which count from 0, and "
            "CUDA_VISIBLE_DEVICES chooses the GPUs",
            rank.text(), counted(size, "rank")));
  }
  if (gpu_ranks.empty()) return;
  draft.run.options.notes.emplace_back(
      "-gpu_ranks chooses no device: each rank takes a visible GPU, or the CPU if there is none");
}

void settle_opennmt_run(OpenNmtDraft& draft) {
  settle_length(draft);
  settle_validation_steps(draft);
  settle_early_stopping(draft);
  settle_train_from(draft);
  settle_output(draft);
}

}  // namespace lockstep
