#include "lockstep/train/job.hpp"

#include "disk_forecast.hpp"
#include "layout_choice.hpp"
#include "lockstep/train/evaluation.hpp"
#include "lockstep/train/named_inputs.hpp"
#include "lockstep/train/starting_point.hpp"
#include "lockstep/train/state_files.hpp"
#include "lockstep/train/stopping.hpp"
#include "lockstep/train/text_evaluation.hpp"
#include "lockstep/train/trainer.hpp"
#include "reporting.hpp"
#include "snapshot_room.hpp"
#include "step_meter.hpp"
#include "summary.hpp"

namespace lockstep {
namespace {

// Of weights and two moments in f32, at a busy file system's 200 MB/s.
double seconds_to_save(const Model& model) {
  int64_t bytes = 0;
  for (const auto& group : model.groups) {
    bytes += group->size() * ((group->saved ? 4 : 0) + (group->trainable ? 8 : 0));
  }
  return static_cast<double>(bytes) / 200e6;
}

class Job {
 public:
  Job(const RunContext& context, TrainOptions options)
      : context_(context),
        options_(std::move(options)),
        inputs_(load_inputs(context_, options_)),
        folder_(context_, options_, inputs_),
        stop_(context_, options_),
        meter_(context_.worker, options_.output.profile) {
    context_.stop = &stop_;
  }

  void run() {
    try {
      work();
    } catch (const std::exception& error) {
      folder_.reporting().fail(error);
      throw;
    }
    folder_.reporting().finish();
  }

 private:
  void work() {
    summarize_inputs(context_, options_, inputs_);
    prepare_text_evaluation(context_, options_, inputs_);
    std::optional<Metrics> evaluation;
    if (options_.do_train) {
      evaluation = train();
    } else {
      load_initial_weights(context_, options_, inputs_, allocate(nullptr));
      folder_.reporting().begin_without_training(clock_.seconds());
    }
    try {
      if (inputs_.validation) report("eval", *inputs_.validation, evaluation);
      if (inputs_.test) report("predict", *inputs_.test, std::nullopt);
    } catch (const Stopped& stop) {
      throw stopped(options_.do_train ? "after training" : "with no results", stop.what(),
                    options_);
    }
  }

  // Returns the final model's evaluation, if training has made it.
  std::optional<Metrics> train() {
    context_.phase.name = "loading the model";
    StartingPoint start = find_starting_point(context_, options_, inputs_);
    RunState& state = start.state;
    std::unique_ptr<TrainingPlan> plan;
    context_.worker.ranks.agree([&] {
      plan = std::make_unique<TrainingPlan>(options_, context_.worker.ranks, *inputs_.train,
                                            state.global_batch);
    });
    std::optional<Metrics> evaluation;
    if (start.kind == StartingPoint::Kind::finished) {
      context_.log.info("{} holds this run, finished at step {}; there is nothing to train",
                        start.folder.string(), state.step);
      load_saved_weights(context_, options_, inputs_, start.folder / final_weights_name(inputs_),
                         allocate(nullptr));
      folder_.reporting().begin(start, plan->timetable, clock_.seconds());
    } else {
      summarize_training(context_.log, options_, *plan, state.global_batch);
      forecast_disk(context_, options_, inputs_, plan->timetable, state);
      load_for_training(start, allocate(plan.get(), state.global_batch));
      folder_.reporting().begin(start, plan->timetable, clock_.seconds());
      Trainer trainer({context_, options_, inputs_, folder_, *tensors_, *executor_}, *plan, state,
                      &meter_);
      trainer.run();
      evaluation = trainer.final_evaluation();
    }
    epoch_ = plan->timetable.epoch_after(state.step);
    return evaluation;
  }

  void load_for_training(const StartingPoint& start, ModelState& tensors) {
    if (start.kind == StartingPoint::Kind::fresh) {
      load_initial_weights(context_, options_, inputs_, tensors);
      return;
    }
    context_.log.info("resuming from {}, at step {}", start.folder.string(), start.state.step);
    load_saved_weights(context_, options_, inputs_, start.folder / model_file_name, tensors);
    load_optimizer_state(context_, start.folder / optimizer_file_name, tensors);
  }

  // Settles the layout, and takes all the memory that the job will need. `training` is null if it
  // will not train, and otherwise learns how to deal its batches.
  ModelState& allocate(TrainingPlan* training, int64_t global_batch = 0) {
    Model& model = inputs_.model;
    const SettledLayout settled = settle_layout(
        context_, options_, model,
        workload_of(inputs_, training != nullptr ? &training->timetable : nullptr, global_batch),
        training != nullptr ? &training->timetable : nullptr);
    const RunLayout& layout = settled.layout;
    summarize_layout(context_.log, options_, model, settled);
    options_.batches.per_device_eval_batch_size = layout.eval_batch;

    const bool has_snapshot = has_room_for_snapshot(context_, settled);
    const Worker all = meter_.worker();
    if (layout.stages() > 1) pipeline_.emplace(all.ranks, all.collectives, model, layout.starts);
    const Worker worker = pipeline_ ? all.in(*pipeline_) : all;
    std::optional<Optimizer> optimizer;
    if (training != nullptr) {
      optimizer.emplace(options_.optimizer);
      training->deal = {worker.replicas().rank(), layout.replicas, layout.micro_batch_size,
                        layout.micro_batches};
    }
    worker.ranks.agree([&] {
      if (training != nullptr) meter_.find_best_rate(model);
      tensors_ = std::make_unique<ModelState>(model, worker, layout.options, optimizer);
      executor_ = std::make_unique<Executor>(model, *tensors_, worker, settled.need.capacity);
      executor_->set_label_smoothing(static_cast<float>(options_.label_smoothing));
    });
    if (training != nullptr) {
      if (has_snapshot) folder_.keep_snapshot_of(*tensors_);
      // A stop may first have to wait for a save that is under way.
      stop_.expect_save_of((has_snapshot ? 2 : 1) * seconds_to_save(model));
    }
    return *tensors_;
  }

  void report(const std::string& split, const Dataset& data, const std::optional<Metrics>& known) {
    Metrics metrics =
        known ? *known : evaluate(context_, options_, inputs_, *executor_, data, split);
    metrics.push_back({split + "_samples", static_cast<double>(data.size())});
    if (epoch_ && split == "eval") metrics.push_back({"epoch", *epoch_});
    folder_.save_results(split, metrics);
  }

  Stopwatch clock_;
  RunContext context_;
  TrainOptions options_;  // The layout may lower its evaluation batch.
  Inputs inputs_;
  RunFolder folder_;
  StopCheck stop_;
  StepMeter meter_;
  std::optional<Pipeline> pipeline_;
  std::unique_ptr<ModelState> tensors_;
  std::unique_ptr<Executor> executor_;
  std::optional<double> epoch_;
};

}  // namespace

void run_job(const RunContext& context, const TrainOptions& options) {
  Job(context, with_dataset_files(context, options)).run();
}

}  // namespace lockstep
