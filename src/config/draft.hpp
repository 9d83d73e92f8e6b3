// The options of `train` while they are being read, and the steps that fill them in.
#pragma once

#include <optional>
#include <string_view>

#include "lockstep/config/train_options.hpp"
#include "option_table.hpp"

namespace lockstep {

inline constexpr const char* nothing_to_group =
    "batches have no padding, so grouping by length would save nothing";

inline constexpr Bounds stage_bounds{.least = 0, .most = 3};

struct Draft {
  TrainOptions options;
  Given given;
  // Flags whose meaning depends on others.
  std::optional<bool> greater_is_better;
  bool use_cpu = false;
  std::optional<bool> use_peft;
  bool bf16 = false;
  bool fp16 = false;
  bool is_plan = false;  // Sizes are assumed for data that is not given.

  // Null if the user did not give it.
  const Setting* find(std::string_view name) const {
    const auto found = given.find(name);
    return found == given.end() ? nullptr : &found->second;
  }

  // Notes those of `names` that were given, and forgets them, so that none is noted twice.
  void note_no_effect(std::initializer_list<const char*> names, std::string_view why) {
    for (const std::string name : names) {
      if (given.erase(name) > 0) options.notes.push_back(no_effect_note("--" + name, why));
    }
  }
};

inline bool evaluates_at_all(const TrainOptions& options) {
  return options.do_eval || options.evaluation.strategy != Strategy::no || options.eval_on_start;
}

// Every option of `train`, bound to `draft`.
OptionTable train_table(Draft& draft);

TrainOptions read_train_options(Draft& draft, const std::vector<std::string>& arguments, int ranks);

// What `generate` shares with it.
void add_hub_options(OptionTable& table, HubOptions& hub);
void add_device_options(OptionTable& table, Draft& draft);
void settle_places(Draft& draft);
// The sections of --help.
std::string help_of(const OptionTable& table, const std::string& dashes = "--");
// The tables of a reference page.
std::string reference_of(const OptionTable& table, const std::string& dashes = "--");

// The part of train's table that is Trainer's alone: options without effect, and refused ones.
void add_foreign_options(OptionTable& table);

// --optim and --lr_scheduler_type, and the arguments of each.
void read_optimizer_name(const Setting& setting, TrainOptions& options);
void read_schedule_name(const Setting& setting, ScheduleOptions& schedule);
void read_optimizer_arguments(Draft& draft);
void read_schedule_arguments(Draft& draft);

// LoRA and freezing: their sections of the table, and their checks.
void add_tuning_options(OptionTable& table, Draft& draft);
void settle_tuning(Draft& draft);

// The same for the flags that choose a type of number.
void add_precision_options(OptionTable& table, Draft& draft);
void add_training_precision_options(OptionTable& table, Draft& draft);
void settle_precision(Draft& draft);

// The same for pipelines, --device_map and --max_memory.
void add_placement_options(OptionTable& table, Draft& draft);
void settle_placement(Draft& draft, int ranks);

// The same for sequence-to-sequence data and its evaluation.
void add_seq2seq_options(OptionTable& table, TrainOptions& options);
void settle_seq2seq(Draft& draft);

// The same for a data set by name. The last fills in HubOptions::download_flags.
void add_dataset_options(OptionTable& table, DatasetOptions& dataset);
void settle_dataset(Draft& draft);
void name_downloads(TrainOptions& options);

// The same for folders of images.
void add_image_options(OptionTable& table, TrainOptions& options);
void settle_images(Draft& draft);

// The same for text classification.
void add_text_classification_options(OptionTable& table, TextClassificationOptions& options);
void settle_text_classification(Draft& draft);

// The flags that stop a run in time, and --background_save.
void add_stopping_options(OptionTable& table, TrainOptions& options);

// Merges the config that --deepspeed gives into the flags.
void merge_deepspeed(const Setting& config, int ranks, Draft& draft);

}  // namespace lockstep
