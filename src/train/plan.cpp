#include "lockstep/train/plan.hpp"

#include "assumed_data.hpp"
#include "disk_forecast.hpp"
#include "head_choice.hpp"
#include "layout_choice.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/data/weight_files.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/models/weights.hpp"
#include "lockstep/tasks/task_table.hpp"
#include "lockstep/train/named_inputs.hpp"
#include "lockstep/train/seeds.hpp"
#include "lockstep/train/text_evaluation.hpp"
#include "model_names.hpp"
#include "plan_report.hpp"
#include "snapshot_room.hpp"
#include "summary.hpp"

namespace lockstep {
namespace {

// `train` asks a T5's weights whether its head is tied, and a plan must not download them. If they
// are not here, the factor that transformers 5 records tells: only a tied head has one.
std::string override_of_head(const ModelConfig& config, const std::string& weights) {
  constexpr const char* untie = "tie_word_embeddings=false";
  if (!weights_decide_tying(config)) return "";
  if (fs::exists(weights) && has_weight_files(weights)) {
    return stores_own_head(*open_weight_files(weights)) ? untie : "";
  }
  if (!config.has("scale_decoder_outputs")) return "";
  // A config without the key is taken at its word.
  return config.flag("scale_decoder_outputs", true) ? "scale_decoder_outputs=null" : untie;
}

std::vector<NamedFile> generation_defaults(const fs::path& config) {
  const bool is_folder = fs::is_directory(config);
  std::vector<NamedFile> files{
      {"config.json", read_standard_json(is_folder ? config / "config.json" : config)}};
  const fs::path own = (is_folder ? config : config.parent_path()) / "generation_config.json";
  if (fs::exists(own)) files.push_back({own.filename(), read_standard_json(own)});
  return files;
}

class Planning {
 public:
  Planning(const RunContext& context, const PlanOptions& options)
      : context_(context),
        options_(options.run),
        ranks_(options.ranks),
        as_json_(options.json),
        global_batch_(options_.batches.per_device_train_batch_size *
                      options_.batches.gradient_accumulation_steps *
                      asked_replicas(options_, ranks_)) {
    if (!options_.model.model_name_or_path.empty()) settle_head();
  }

  PlanText from_data() {
    TrainOptions reading = options_;
    const TaskOptions& task = options_.task;
    reading.do_eval =
        options_.do_eval && (task.hold_out_validation || !task.validation_file.empty());
    reading.do_predict = options_.do_predict && !task.test_file.empty();
    if (reading.do_eval != options_.do_eval || reading.do_predict != options_.do_predict) {
      notes_.emplace_back("a split whose file is not given is left out of the plan");
    }
    Inputs inputs = load_inputs(context_, reading);
    std::optional<Timetable> timetable;
    if (inputs.train)
      timetable.emplace(options_.batches, *inputs.train, global_batch_, order_key(options_));
    Timetable* const steps = timetable ? &*timetable : nullptr;
    return finish(inputs.model, workload_of(inputs, steps, global_batch_), steps,
                  inputs.model_files);
  }

  PlanText from_config() {
    const ModelNames names = resolve_names(context_, options_);
    const fs::path config = locate_config(names);
    const HeadChoice head = choose_head(context_, options_, config);
    Model model = build_model(head.applied_to(ModelConfig(config, options_.model.config_overrides)),
                              head.task);
    tune(model, names.tuning);
    const std::optional<int64_t> examples = options_.task.max_train_samples;
    const auto train = assume_data(model, options_.task, examples.value_or(global_batch_));
    TaskOptions evaluating = options_.task;
    Seq2SeqOptions& pairs = evaluating.seq2seq;
    pairs.max_target_length = pairs.val_max_target_length.value_or(pairs.max_target_length);
    const auto evaluated =
        assume_data(model, evaluating, options_.batches.per_device_eval_batch_size * ranks_);
    notes_.push_back(fmt::format(
        "without data, every example is taken to have {}, the most that the flags allow",
        train->describe()));

    Workload workload;
    if (options_.do_eval || options_.do_predict) workload.evaluated = {evaluated.get()};
    const TextEvaluationOptions& text = options_.text_evaluation;
    if (text.predict_with_generate && task_named(model.task).generates) {
      workload.decoder = std::bind_front(
          evaluation_decoder_size, search_of_flags(text, generation_defaults(config), notes_));
    }
    if (!options_.do_train) return finish(model, workload, nullptr, {});
    Timetable timetable(options_.batches, train->size(), global_batch_, order_key(options_));
    workload.train = train.get();
    workload.global_batch = global_batch_;
    workload.steps = 1;  // All are alike.
    workload.examples_of = [&](int64_t step) { return timetable.examples_of(step); };
    const bool by_epoch = options_.saving.strategy == Strategy::epoch;
    const bool has_length = examples || (options_.batches.max_steps > 0 && !by_epoch);
    if (!has_length)
      notes_.emplace_back(
          "steps and disk need --train_file, or the number of examples as --max_train_samples");
    return finish(model, workload, has_length ? &timetable : nullptr, {});
  }

 private:
  fs::path locate_config(const ModelNames& names) const {
    return locate_on_root(context_, names.config, ModelFiles::config, options_.hub);
  }

  void settle_head() {
    const ModelNames names = resolve_names(context_, options_);
    std::string& overrides = options_.model.config_overrides;
    const std::string head =
        override_of_head(ModelConfig(locate_config(names), overrides), names.weights.base);
    if (!head.empty() && !overrides.empty() && !overrides.ends_with(',')) overrides += ',';
    overrides += head;
  }

  PlanText finish(Model& model, const Workload& workload, const Timetable* timetable,
                  std::span<const NamedFile> files) {
    for (const std::string& note : notes_on_other_tasks(options_, model.task))
      notes_.push_back(note);
    const DeviceChoice device = options_.device.device;
    const bool on_gpu =
        device == DeviceChoice::cuda || (device == DeviceChoice::automatic && count_gpus() > 0);
    if (device == DeviceChoice::automatic && !on_gpu)
      notes_.emplace_back("this node has no GPU; --device cuda plans for GPUs");
    Estimator estimator = estimator_for(model, options_, workload,
                                        {ranks_, on_gpu, on_gpu ? 0 : host_overhead(options_)});
    const std::optional<MemoryCaps> caps = caps_of(options_.placement, on_gpu, {});
    if (options_.placement.automatic && !caps) {
      notes_.emplace_back(
          "without --max_memory the plan assumes enough memory; train takes what is free");
    }
    const LayoutChoice choice = choose_layout(estimator, options_, caps, notes_);
    PlanReport report{.model = model,
                      .on_gpu = on_gpu,
                      .notes = notes_,
                      .global_batch = workload.global_batch,
                      .choice = choice,
                      .caps = caps};
    const RunLayout& layout = report.choice.layout;
    for (int stage = 0; stage < layout.stages(); ++stage)
      report.stages.push_back(estimator.need(layout, stage));
    if (timetable != nullptr) {
      for (int stage = 0; stage < layout.stages(); ++stage)
        report.snapshots.push_back(snapshot_bytes(estimator, options_, layout, *timetable, stage));
      if (report.snapshots.front() > 0) {
        report.notes.emplace_back(
            "the snapshot lets checkpoints be written in the background; it is in the host's "
            "memory, and a node without the room goes without, as does --background_save false");
      }
      report.steps = timetable->total_steps();
      report.disk_bytes = peak_disk_need(plan_disk(options_, model, files, *timetable, {}));
    }
    return {
        as_json_ ? plan_json(report) : plan_table(report),
        !report.choice.fits && report.caps ? explain_misfit(estimator, layout, *report.caps) : ""};
  }

  const RunContext& context_;
  TrainOptions options_;
  int ranks_;
  bool as_json_;
  int64_t global_batch_;
  std::vector<std::string> notes_ = options_.notes;
};

}  // namespace

PlanText make_plan(const RunContext& context, const PlanOptions& given) {
  PlanOptions options = given;
  options.run = with_dataset_files(context, given.run);
  const TaskOptions& task = options.run.task;
  const bool has_data = options.run.do_train
                            ? !task.train_file.empty()
                            : !task.validation_file.empty() || !task.test_file.empty();
  Planning planning(context, options);
  return has_data ? planning.from_data() : planning.from_config();
}

}  // namespace lockstep
