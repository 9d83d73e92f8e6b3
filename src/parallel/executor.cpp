#include "lockstep/parallel/executor.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "lockstep/kernels/kernel.hpp"

namespace lockstep {
namespace {

PlanSettings settings_for(const StateLayout& layout) {
  return {layout.stage(), layout.overlaps, layout.pipeline};
}

// Every stage runs the same search, so each needs the logits.
void share(const Pipeline& pipeline, const Batch& batch, BatchOutputs& logits) {
  std::string bytes(reinterpret_cast<const char*>(logits.values.data()),
                    logits.values.size() * sizeof(float));
  pipeline.share_from_last_stage(bytes);
  logits.values.resize(bytes.size() / sizeof(float));
  bytes.copy(reinterpret_cast<char*>(logits.values.data()), bytes.size());
  logits.width = std::ssize(logits.values) / std::max<int64_t>(batch.sequences(), 1);
}

}  // namespace

Executor::Executor(const Model& model, ModelState& state, const Worker& worker,
                   const Capacity& capacity)
    : state_(state),
      worker_(worker),
      plan_(
          plan_step(model, static_cast<int>(capacity.micro_batches), settings_for(state.layout()))),
      inference_plan_(plan_inference(model, settings_for(state.layout()))),
      micro_batches_(capacity.micro_batches) {
  const StateLayout& layout = state.layout();
  for (int i = 0; i < layout.pipeline.in_flight(model, micro_batches_); ++i) {
    runners_.emplace_back(model, worker.launcher, i == 0 ? capacity.pass : capacity.further_pass,
                          layout.options.gradient_checkpointing, layout.pipeline);
  }
  for (int group = 0; group < std::ssize(model.groups); ++group) {
    const int64_t pieces = ceil_div(state.reduced_gradients(group).count(), SumSquares::piece);
    square_offsets_.push_back(square_offsets_.back() + pieces);
  }
  const int64_t sequences = capacity.sequences * capacity.micro_batches;
  first_correct_ = square_offsets_.back() + sequences;
  host_sums_.resize(first_correct_ + sequences);
  sums_ = Buffer(worker.launcher.stream(), DType::f32, std::ssize(host_sums_), "sums of a step");

  // A device refuses what it cannot run even with no rows, and here the ranks can agree on that.
  const Batch empty;
  const Range units = layout.pipeline.units(model);
  runners_.front().begin(empty, {});
  if (units.begin > 0) runners_.front().take_input();
  for (int64_t unit = units.begin; unit < units.end; ++unit) {
    perform({Action::Kind::forward, static_cast<int>(unit)});
  }
}

void Executor::perform(const Action& action) {
  const int index = action.index;
  const int window = action.window;
  const int stage = state_.layout().pipeline.index;
  UnitRunner& runner = runners_[action.runner];
  const auto send = [&](const Tensor& values, int to) {
    transfer_.sent = values;
    transfer_.to = to;
  };
  const auto receive = [&](const Tensor& values, int from) {
    transfer_.received = values;
    transfer_.from = from;
  };
  switch (action.kind) {
    case Action::Kind::forward:
      state_.bind(index, window);
      return runner.forward(index);
    case Action::Kind::backward:
      state_.bind(index, window);
      return runner.backward(index);
    case Action::Kind::reduce:
      return state_.reduce_gradients(index);
    case Action::Kind::gather:
      return state_.gather_weights(index, window);
    case Action::Kind::reduce_window:
      return state_.reduce_window(index, window);
    case Action::Kind::hand_over:
      return worker_.hand_over();
    case Action::Kind::take_back:
      return worker_.take_back();
    case Action::Kind::send_output:
      return send(runner.output(), stage + 1);
    case Action::Kind::send_gradient:
      return send(runner.input_gradient(), stage - 1);
    case Action::Kind::receive_input:
      return receive(runner.take_input(), stage - 1);
    case Action::Kind::receive_gradient:
      return receive(runner.take_output_gradient(), stage + 1);
    case Action::Kind::transfer:
      worker_.hand_over();
      worker_.pipeline->transfer(std::exchange(transfer_, {}));
      return worker_.take_back();
    case Action::Kind::begin:
      throw std::logic_error("a micro-batch cannot begin without its data");
  }
}

StepResult Executor::compute_gradients(std::span<const Batch> micro_batches, int64_t targets,
                                       RandomKey key, double loss_scale) {
  if (std::ssize(micro_batches) != micro_batches_) {
    throw std::logic_error("a step has another number of micro-batches than was planned");
  }
  targets = std::max<int64_t>(targets, 1);
  const float loss_weight = static_cast<float>(loss_scale) / static_cast<float>(targets);
  const int64_t first_loss = square_offsets_.back();
  Range losses{first_loss, first_loss};
  for (const Action& action : plan_) {
    if (action.kind != Action::Kind::begin) {
      perform(action);
      continue;
    }
    const Batch& batch = micro_batches[action.index];
    losses = {losses.end, losses.end + batch.sequences()};
    runners_[action.runner].begin(batch, {.training = true,
                                          .key = key,
                                          .loss_weight = loss_weight,
                                          .losses = sums_.tensor().slice(losses),
                                          .label_smoothing = label_smoothing_,
                                          .correct = correct_counts(losses.shifted(-first_loss))});
  }
  state_.finish_gradients();
  sum_squares();

  worker_.launcher.stream().copy(sums_.tensor(), host_view(host_sums_));
  worker_.wait();
  const auto sums = host_sums_.begin();
  const auto counts = sums + first_correct_;
  std::array totals{std::accumulate(sums, sums + first_loss, 0.0),
                    std::accumulate(sums + first_loss, sums + losses.end, 0.0),
                    std::accumulate(counts, counts + (losses.end - first_loss), 0.0)};
  worker_.ranks.sum(totals);
  return {.loss = totals[1] / static_cast<double>(targets),
          .gradient_norm = std::sqrt(totals[0]) / loss_scale,
          .correct = totals[2]};
}

Tensor Executor::correct_counts(Range sequences) const {
  return sums_.tensor().slice(sequences.shifted(first_correct_));
}

void Executor::sum_squares() {
  for (int group = 0; group + 1 < std::ssize(square_offsets_); ++group) {
    const Tensor gradients = state_.reduced_gradients(group);
    const Tensor sums = sums_.tensor().slice({square_offsets_[group], square_offsets_[group + 1]});
    worker_.launcher.launch(
        {SumSquares{sums.count(), gradients.count(), gradients.as<float>(), sums.as<float>()}});
  }
}

BatchOutputs Executor::infer(const Batch& batch, KeyValueCache* cache) {
  const Tensor losses = sums_.tensor().slice({0, batch.labels.empty() ? 0 : batch.sequences()});
  const Tensor correct = correct_counts({0, losses.count()});
  for (const Action& action : inference_plan_) {
    if (action.kind == Action::Kind::begin) {
      runners_.front().begin(batch, {.losses = losses,
                                     .cache = cache,
                                     .label_smoothing = label_smoothing_,
                                     .correct = correct});
    } else {
      perform(action);
    }
  }
  BatchOutputs outputs;
  if (has_outputs()) {
    outputs = fetch_outputs(losses, correct);
  } else {
    worker_.wait();
  }
  if (cache != nullptr && worker_.pipeline != nullptr) share(*worker_.pipeline, batch, outputs);
  return outputs;
}

BatchOutputs Executor::fetch_outputs(const Tensor& losses, const Tensor& correct) const {
  const Tensor& output = runners_.front().output();
  BatchOutputs outputs{output.cols, std::vector<float>(output.count()),
                       std::vector<float>(losses.count()), std::vector<float>(correct.count())};
  std::vector<uint16_t> narrow(output.dtype == DType::f32 ? 0 : output.count());
  void* const fetched = narrow.empty() ? static_cast<void*>(outputs.values.data()) : narrow.data();
  Stream& stream = worker_.launcher.stream();
  stream.copy(output, {fetched, output.dtype, Space::host, output.rows, output.cols});
  stream.copy(losses, host_view(outputs.losses));
  stream.copy(correct, host_view(outputs.correct));
  worker_.wait();
  convert(narrow.data(), output.dtype, outputs.values.data(), DType::f32, std::ssize(narrow));
  return outputs;
}

}  // namespace lockstep
