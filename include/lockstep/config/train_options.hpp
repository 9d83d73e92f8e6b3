// Everything that `lockstep train` can be told, after the dialects have been merged and checked.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lockstep/data/hub.hpp"
#include "lockstep/models/options.hpp"
#include "lockstep/optim/options.hpp"
#include "lockstep/parallel/options.hpp"
#include "lockstep/planning/options.hpp"
#include "lockstep/report/options.hpp"
#include "lockstep/tasks/options.hpp"

namespace lockstep {

struct OpenNmtOptions;

struct ModelOptions {
  std::string model_name_or_path;  // Empty with a config_name: start from random weights.
  std::string config_name;
  std::string tokenizer_name;
  std::string config_overrides;  // "key=value,key=value"
  bool ignore_mismatched_sizes = false;
};

enum class Strategy : uint8_t { no, steps, epoch, best };

// When something is done. `steps` below 1 is a share of all steps.
struct Interval {
  Strategy strategy = Strategy::no;
  double steps = 500;
};

struct BatchOptions {
  int64_t per_device_train_batch_size = 8;
  int64_t per_device_eval_batch_size = 8;
  int64_t gradient_accumulation_steps = 1;
  double num_train_epochs = 3;
  int64_t max_steps = -1;
  bool drop_last = false;
  bool shuffle = true;
  // If either is set, a batch holds examples of like length, from a sorted pool of that many.
  int64_t pool_batches = 0;
  int64_t pool_examples = 0;
  bool in_tokens = false;        // With pools: what a training batch's size counts.
  bool loss_by_example = false;  // The summed loss is divided by the examples, not their targets.

  bool has_pools() const { return pool_batches > 0 || pool_examples > 0; }
};

struct BestModelOptions {
  bool load_best_model_at_end = false;
  std::string metric;  // Without "eval_". Empty if no best model is tracked.
  bool greater_is_better = false;
  int64_t early_stopping_patience = 0;  // 0 turns early stopping off
  double early_stopping_threshold = 0;
  // OpenNMT's rule: a model is best if it improves all of these. `metric` is the first.
  std::vector<std::string> joint_metrics;
};

// Evaluation by the text that a sequence-to-sequence model generates.
struct TextEvaluationOptions {
  bool predict_with_generate = false;
  int64_t max_length = 128;          // With the decoder's start token.
  std::optional<int64_t> num_beams;  // Else the model's.
  std::string generation_config;     // A file or folder, in place of the model's own.
  std::string metric_command;
  double metric_command_timeout = 600;  // In seconds.
};

struct OutputOptions {
  std::string output_dir = "trainer_output";
  std::string run_name;
  bool overwrite_output_dir = false;
  std::string resume_from_checkpoint;  // A folder, or "latest" for the newest in output_dir.
  int64_t save_total_limit = 0;        // 0 keeps all
  bool save_only_model = false;
  bool disable_progress_bar = false;
  int64_t keep_optimizer_last = 0;  // Older checkpoints lose their optimizer state; 0 keeps all.
  // Of the final model and of model-only checkpoints. One that can be resumed keeps f32.
  DType save_dtype = DType::f32;
  bool background_save = true;  // When memory allows.
  bool profile = false;
};

// Times are in seconds.
struct StopOptions {
  double max_time = 0;  // From the start of the process; 0 is no limit.
  double margin = 60;   // To be left of the allocation after the last save.
  std::string folder;   // Where the stop file is looked for; output_dir if empty.
};

enum class DeviceChoice : uint8_t { automatic, cpu, cuda };

struct DeviceOptions {
  DeviceChoice device = DeviceChoice::automatic;
  bool tf32 = false;
  int64_t threads = 0;  // 0 takes the rank's share of the cores
};

struct TrainOptions {
  bool do_train = false;
  bool do_eval = false;
  bool do_predict = false;
  int64_t seed = 42;
  std::optional<int64_t> data_seed;

  ModelOptions model;
  TuningOptions tuning;
  HubOptions hub;
  DatasetOptions dataset;  // Its splits fill in those of the files in `task` that are not given.
  TaskOptions task;
  BatchOptions batches;
  OptimizerOptions optimizer;
  LossScaleOptions loss_scale;
  ScheduleOptions schedule;
  ParallelOptions parallel;
  PlacementOptions placement;
  DeviceOptions device;
  OutputOptions output;
  ReportOptions report;
  BestModelOptions best;
  TextEvaluationOptions text_evaluation;
  double label_smoothing = 0;
  std::shared_ptr<const OpenNmtOptions> opennmt;  // Null unless the flags are OpenNMT's.
  double stall_timeout = 300;                     // In seconds; 0 lets a silent job go on.

  Interval logging{.strategy = Strategy::steps};
  Interval evaluation;
  Interval saving{.strategy = Strategy::steps};
  bool logging_first_step = false;
  bool eval_on_start = false;
  double eval_delay = 0;  // In steps or epochs, as the strategy is.
  StopOptions stop;

  // For the start-up summary: one line for each option without effect, and for each case where
  // one source overrides another.
  std::vector<std::string> notes;
  // The given flags that only some tasks read ("--doc_stride"), under each of those tasks. Which of
  // them have no effect is known once the model has been read.
  std::map<std::string, std::vector<std::string>> flags_by_task;
};

// Reads the words after "train": flags, or a JSON or YAML file of them. `ranks` is needed to check
// a DeepSpeed config's batch sizes.
TrainOptions parse_train_options(const std::vector<std::string>& arguments, int ranks);

struct PlanOptions {
  TrainOptions run;
  int ranks = 1;
  bool json = false;
};

// The words after "plan": train's, which need name no data, with --ranks and --json.
PlanOptions parse_plan_options(std::vector<std::string> arguments);

// The words after "download": train's, which are not checked against each other.
TrainOptions parse_download_options(const std::vector<std::string>& arguments);

// The text of `lockstep train --help`.
std::string train_help();

// The text of `lockstep train --help=markdown`, which is docs/options.md.
std::string train_reference();

}  // namespace lockstep
