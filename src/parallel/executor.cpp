#include "lockstep/parallel/executor.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "lockstep/kernels/kernel.hpp"

namespace lockstep {

Executor::Executor(const Model& model, ModelState& state, const Worker& worker,
                   const Capacity& capacity)
    : state_(state),
      worker_(worker),
      runner_(model, worker.launcher, capacity.pass),
      plan_(plan_step(model, static_cast<int>(capacity.micro_batches))),
      micro_batches_(capacity.micro_batches) {
  for (const auto& group : model.groups) {
    const Range shard = shard_of(group->size(), worker.ranks.rank(), worker.ranks.size());
    square_offsets_.push_back(square_offsets_.back() + ceil_div(shard.size(), SumSquares::piece));
  }
  host_sums_.resize(square_offsets_.back() + (capacity.sequences * capacity.micro_batches));
  sums_ = Buffer(worker.launcher.stream(), DType::f32, std::ssize(host_sums_), "sums of a step");

  // A device refuses what it cannot run even with no rows, and here the ranks can agree on that.
  const Batch empty;
  runner_.forward_all(empty, {});
}

StepResult Executor::compute_gradients(std::span<const Batch> micro_batches, int64_t targets,
                                       RandomKey key) {
  if (std::ssize(micro_batches) != micro_batches_) {
    throw std::logic_error("a step has another number of micro-batches than was planned");
  }
  const float loss_weight = 1 / static_cast<float>(std::max<int64_t>(targets, 1));
  const int64_t first_loss = square_offsets_.back();
  Range losses{first_loss, first_loss};
  for (const auto [kind, index] : plan_) {
    switch (kind) {
      case Action::Kind::begin:
        losses = {losses.end, losses.end + micro_batches[index].sequences()};
        runner_.begin(micro_batches[index], {true, key, loss_weight, sums_.tensor().slice(losses)});
        break;
      case Action::Kind::forward:
        runner_.forward(index);
        break;
      case Action::Kind::backward:
        runner_.backward(index);
        break;
      case Action::Kind::reduce:
        state_.reduce_gradients(index);
        sum_squares(index);
        break;
    }
  }

  worker_.launcher.stream().copy(sums_.tensor(), host_view(host_sums_));
  worker_.collectives.wait();
  const auto sums = host_sums_.begin();
  std::array totals{std::accumulate(sums, sums + first_loss, 0.0),
                    std::accumulate(sums + first_loss, sums + losses.end, 0.0)};
  worker_.ranks.sum(totals);
  return {.loss = totals[1] / static_cast<double>(std::max<int64_t>(targets, 1)),
          .gradient_norm = std::sqrt(totals[0])};
}

void Executor::sum_squares(int group) {
  const Tensor gradients = state_.reduced_gradients(group);
  const Tensor sums = sums_.tensor().slice({square_offsets_[group], square_offsets_[group + 1]});
  worker_.launcher.launch(
      {SumSquares{sums.count(), gradients.count(), gradients.as<float>(), sums.as<float>()}});
}

BatchOutputs Executor::infer(const Batch& batch) {
  const Tensor losses = sums_.tensor().slice({0, batch.labels.empty() ? 0 : batch.sequences()});
  runner_.forward_all(batch, {.losses = losses});

  const Tensor& output = runner_.output();
  BatchOutputs outputs{output.cols, std::vector<float>(output.count()),
                       std::vector<float>(losses.count())};
  Stream& stream = worker_.launcher.stream();
  stream.copy(output, host_view(outputs.values));
  stream.copy(losses, host_view(outputs.losses));
  worker_.collectives.wait();
  return outputs;
}

}  // namespace lockstep
