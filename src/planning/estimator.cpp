#include "lockstep/planning/estimator.hpp"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

void widen(PassCost& room, const PassCost& need) {
  room.activation_bytes = std::max(room.activation_bytes, need.activation_bytes);
  room.carried_bytes = std::max(room.carried_bytes, need.carried_bytes);
}

// An all-gather or a reduce-scatter sends all shards of a tensor but one.
double sent_in_collective(int64_t count, DType dtype, int64_t ranks) {
  return static_cast<double>(count * size_of(dtype) * (ranks - 1)) / static_cast<double>(ranks);
}

// Adds up the step's real schedule, and the exchanges that end the step.
double collective_traffic(const Model& model, const StateLayout& layout, int64_t micro_batches) {
  const DType dtype = layout.options.dtype;
  const auto sent = [&](int group, DType type) {
    return sent_in_collective(model.groups[group]->size(), type, layout.ranks);
  };
  const auto gradients = [&](int group) {
    return model.groups[group]->trainable ? sent(group, DType::f32) : 0;
  };
  // Below stage 2, further micro-batches send nothing; from there on, each sends the same.
  double traffic = 0;
  for (const Action& action : plan_step(model, 1, {layout.stage(), false, layout.pipeline})) {
    if (action.kind == Action::Kind::reduce)
      traffic += gradients(action.index) * (layout.stage() == 0 ? 2 : 1);
    if (action.kind != Action::Kind::gather && action.kind != Action::Kind::reduce_window) continue;
    for (const int group : model.units[action.index].groups) {
      traffic += static_cast<double>(micro_batches) *
                 (action.kind == Action::Kind::gather ? sent(group, dtype) : gradients(group));
    }
  }
  for (int group = 0; group < std::ssize(model.groups); ++group) {
    if (!model.groups[group]->trainable || !layout.pipeline.holds(model, group)) continue;
    if (layout.stage() == 1 || layout.stage() == 2) traffic += sent(group, dtype);
    traffic +=
        2 * sent_in_collective(plan_group(model, group, layout).moments.range.size(), DType::f32,
                               std::ssize(layout.pipeline.holders(model, group)));
  }
  return traffic;
}

// The bytes of one micro-batch that go on to the next stage, and back to the one before.
int64_t boundary_bytes(const Model& model, const Batch& batch, const StateLayout& layout) {
  const Range units = layout.pipeline.units(model);
  int64_t rows = 0;
  if (!layout.pipeline.is_last()) rows += model.units[units.end].unit->input_rows(batch);
  if (first_trained_unit(model) < units.begin)
    rows += model.units[units.begin].unit->input_rows(batch);
  return rows * model.width * static_cast<int64_t>(size_of(layout.options.dtype));
}

// BatchFeed holds the pixels of the present step and of the next. An evaluation comes between two
// steps of training, of which only the second is then held.
int64_t pixel_bytes(const ImageShape& image, int64_t trained_a_step, int64_t evaluated_a_step) {
  const int64_t images = trained_a_step + std::max(trained_a_step, 2 * evaluated_a_step);
  return images * image.patches() * image.patch_values() * static_cast<int64_t>(sizeof(float));
}

}  // namespace

Estimator::Estimator(Model& model, Workload workload, Machine machine, DType dtype, int moments)
    : model_(model),
      workload_(std::move(workload)),
      machine_(machine),
      dtype_(dtype),
      moments_(moments) {
  for (const auto& group : model.groups) group->weights = {.dtype = dtype};
  if (const Dataset* data = workload_.train) {
    for (int64_t id = 0; id < data->size(); ++id)
      mean_tokens_ += static_cast<double>(data->tokens(id));
    mean_tokens_ /= static_cast<double>(data->size());
  }
}

StateLayout Estimator::state_layout(const RunLayout& layout, int stage) const {
  return {.options = layout.options,
          .ranks = layout.replicas,
          .on_gpu = machine_.on_gpu,
          .overlaps = machine_.on_gpu,
          .trains = workload_.train != nullptr,
          .moments = moments_,
          .pipeline = {layout.starts, stage}};
}

const BatchSize& Estimator::training_batch(const RunLayout& layout) {
  const auto [entry, is_new] = training_batches_.try_emplace(
      {layout.replicas, layout.micro_batch_size, layout.micro_batches});
  if (is_new) {
    entry->second = largest_training_batch(
        workload_, {0, layout.replicas, layout.micro_batch_size, layout.micro_batches});
  }
  return entry->second;
}

const BatchSize& Estimator::evaluation_batch(const RunLayout& layout) {
  const auto [entry, is_new] =
      evaluation_batches_.try_emplace({layout.replicas, layout.eval_batch});
  if (!is_new) return entry->second;
  for (const Dataset* data : workload_.evaluated) {
    entry->second.widen_to(
        largest_evaluation_batch(*data, {0, layout.replicas, layout.eval_batch}));
  }
  return entry->second;
}

PassCost Estimator::pass_cost(const BatchSize& size, bool training, bool recompute,
                              const PipelineStage& stage) {
  const Range units = stage.units(model_);
  const auto [entry, is_new] =
      passes_.try_emplace({size.sequences, size.tokens, size.target_tokens, training ? 1 : 0,
                           recompute ? 1 : 0, units.begin, units.end});
  if (is_new) {
    entry->second =
        dry_run(model_, blank_batch(model_, size), {.training = training}, recompute, stage);
  }
  return entry->second;
}

void Estimator::add_decoder(StageNeed& need, const RunLayout& layout, const PipelineStage& stage) {
  for (const Dataset* data : workload_.evaluated) {
    const std::optional<DecoderSize> size = workload_.decoder(*data, layout.eval_batch);
    if (!size) continue;
    const Capacity decoding = decoding_capacity(model_, dtype_, *size, stage);
    widen(need.capacity.pass, decoding.pass);
    need.capacity.sequences = std::max(need.capacity.sequences, decoding.sequences);
    const int64_t logits = machine_.on_gpu ? 0 : host_logits_bytes(model_, dtype_, *size, stage);
    need.cache = std::max(need.cache, cache_bytes(model_, dtype_, *size, stage) + logits);
  }
}

StageNeed Estimator::need(const RunLayout& layout, int stage) {
  const StateLayout state = state_layout(layout, stage);
  StageNeed need{.state = state_bytes(model_, state), .overhead = machine_.overhead};
  Capacity& capacity = need.capacity;
  const BatchSize& evaluated = evaluation_batch(layout);
  capacity.pass = pass_cost(evaluated, false, false, state.pipeline);
  capacity.sequences = evaluated.sequences;
  if (workload_.decoder) add_decoder(need, layout, state.pipeline);
  if (stage == 0 && !machine_.on_gpu) {
    need.overhead += pixel_bytes(
        model_.limits.image, layout.micro_batch_size * layout.micro_batches, evaluated.sequences);
  }
  if (workload_.train != nullptr) {
    const BatchSize& worst = training_batch(layout);
    capacity.further_pass =
        pass_cost(worst, true, layout.options.gradient_checkpointing, state.pipeline);
    widen(capacity.pass, capacity.further_pass);
    capacity.sequences = std::max(capacity.sequences, worst.sequences);
    capacity.micro_batches = layout.micro_batches;

    const auto examples =
        static_cast<double>(std::min(workload_.global_batch, workload_.train->size()));
    const double worst_batches_a_step =
        mean_tokens_ * examples / layout.replicas /
        static_cast<double>(std::max<int64_t>(worst.tokens + worst.target_tokens, 1));
    need.flops = capacity.further_pass.flops * worst_batches_a_step;
    const int64_t passed_on =
        layout.stages() == 1 ? 0 : boundary_bytes(model_, blank_batch(model_, worst), state);
    need.traffic = static_cast<int64_t>(collective_traffic(model_, state, layout.micro_batches) +
                                        (worst_batches_a_step * static_cast<double>(passed_on)));
  }
  const int further = state.pipeline.in_flight(model_, capacity.micro_batches) - 1;
  need.activations = capacity.pass.bytes() + (further * capacity.further_pass.bytes());
  return need;
}

std::vector<UnitCost> Estimator::unit_costs(const RunLayout& layout) {
  const bool trains = workload_.train != nullptr;
  const BatchSize& size = trains ? training_batch(layout) : evaluation_batch(layout);
  PipelineStage alone{.starts = std::vector<int>(model_.units.size())};
  std::iota(alone.starts.begin(), alone.starts.end(), 0);
  std::vector<UnitCost> costs;
  for (; alone.index < alone.count(); ++alone.index) {
    const PassCost cost = pass_cost(size, trains, layout.options.gradient_checkpointing, alone);
    const bool keeps_all = trains && !layout.options.gradient_checkpointing;
    costs.push_back(
        {cost.flops, keeps_all ? cost.bytes() : static_cast<int64_t>(cost.carried_bytes)});
  }
  return costs;
}

}  // namespace lockstep
