#include "lockstep/train/job.hpp"

#include <algorithm>
#include <numeric>

#include "lockstep/train/evaluation.hpp"
#include "lockstep/train/starting_point.hpp"
#include "lockstep/train/state_files.hpp"
#include "lockstep/train/trainer.hpp"
#include "summary.hpp"

namespace lockstep {
namespace {

// Widens the capacity for the worst micro-batch of a split: its longest examples together.
void make_room(Capacity& capacity, const Model& model, const Dataset& data, int64_t batch_size,
               bool training) {
  std::vector<int64_t> ids(data.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, std::greater(), [&](int64_t id) { return data.tokens(id); });
  ids.resize(std::min(batch_size, data.size()));
  const PassCost cost = dry_run(model, data.batch(ids), training);
  capacity.pass.activation_bytes = std::max(capacity.pass.activation_bytes, cost.activation_bytes);
  capacity.pass.carried_bytes = std::max(capacity.pass.carried_bytes, cost.carried_bytes);
  capacity.sequences = std::max(capacity.sequences, std::ssize(ids));
}

class Job {
 public:
  Job(const RunContext& context, const TrainOptions& options)
      : context_(context),
        options_(options),
        inputs_(load_inputs(context, options)),
        folder_(context, options, inputs_) {}

  void run() {
    summarize_inputs(context_, options_, inputs_);
    std::optional<Metrics> evaluation;
    if (options_.do_train) {
      evaluation = train();
    } else {
      load_initial_weights(context_, options_, inputs_.model, allocate(nullptr));
    }
    if (inputs_.validation) report("eval", *inputs_.validation, evaluation);
    if (inputs_.test) report("predict", *inputs_.test, std::nullopt);
  }

 private:
  // Returns the final model's evaluation, if training has made it.
  std::optional<Metrics> train() {
    context_.phase.name = "loading the model";
    StartingPoint start = find_starting_point(context_, options_, inputs_);
    RunState& state = start.state;
    std::unique_ptr<TrainingPlan> plan;
    context_.worker.ranks.agree([&] {
      plan = std::make_unique<TrainingPlan>(options_, context_.worker.ranks, inputs_.train->size(),
                                            state.global_batch);
    });
    std::optional<Metrics> evaluation;
    if (start.kind == StartingPoint::Kind::finished) {
      context_.log.info("{} holds this run, finished at step {}; there is nothing to train",
                        start.folder.string(), state.step);
      load_weights(context_, start.folder / final_model_file_name, allocate(nullptr));
    } else {
      summarize_training(context_.log, options_, *plan, state.global_batch);
      load_for_training(start, allocate(&plan->deal));
      Trainer trainer({context_, options_, inputs_, folder_, *tensors_, *executor_}, *plan, state);
      trainer.run();
      evaluation = trainer.final_evaluation();
    }
    epoch_ = plan->timetable.epoch_after(state.step);
    return evaluation;
  }

  void load_for_training(const StartingPoint& start, ModelState& tensors) {
    if (start.kind == StartingPoint::Kind::fresh) {
      load_initial_weights(context_, options_, inputs_.model, tensors);
      return;
    }
    context_.log.info("resuming from {}, at step {}", start.folder.string(), start.state.step);
    load_weights(context_, start.folder / model_file_name, tensors);
    load_optimizer_state(context_, start.folder / optimizer_file_name, tensors);
  }

  // Takes all the memory that the job will need. `training` is null if it will not train.
  ModelState& allocate(const Deal* training) {
    Capacity capacity;
    context_.worker.ranks.agree([&] {
      Model& model = inputs_.model;
      std::optional<Optimizer> optimizer;
      if (training != nullptr) optimizer.emplace(options_.optimizer);
      tensors_ = std::make_unique<ModelState>(model, context_.worker, options_.parallel, optimizer);
      if (training != nullptr) {
        make_room(capacity, model, *inputs_.train, training->micro_batch_size, true);
        capacity.micro_batches = training->micro_batches;
      }
      for (const Dataset* data : {inputs_.validation.get(), inputs_.test.get()}) {
        if (data == nullptr) continue;
        make_room(capacity, model, *data, options_.batches.per_device_eval_batch_size, false);
      }
      summarize_memory(context_.log, *tensors_, capacity);
      executor_ = std::make_unique<Executor>(model, *tensors_, context_.worker, capacity);
    });
    return *tensors_;
  }

  void report(const std::string& split, const Dataset& data, const std::optional<Metrics>& known) {
    Metrics metrics = known ? *known : evaluate(context_, options_, *executor_, data, split);
    metrics.push_back({split + "_samples", static_cast<double>(data.size())});
    if (epoch_ && split == "eval") metrics.push_back({"epoch", *epoch_});
    folder_.save_results(split, metrics);
  }

  const RunContext& context_;
  const TrainOptions& options_;
  Inputs inputs_;
  RunFolder folder_;
  std::unique_ptr<ModelState> tensors_;
  std::unique_ptr<Executor> executor_;
  std::optional<double> epoch_;
};

}  // namespace

void run_job(const RunContext& context, const TrainOptions& options) {
  Job(context, options).run();
}

}  // namespace lockstep
