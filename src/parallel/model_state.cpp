#include "lockstep/parallel/model_state.hpp"

namespace lockstep {
namespace {

// `memory` holds the elements `held` of the group, among which is all of `shard`.
void add_shards(const ParameterGroup& layout, Range shard, const Tensor& memory, Range held,
                const std::string& suffix, std::vector<Shard>& shards) {
  for (const Slot& slot : layout.slots) {
    const Range part = slot.range.within(shard);
    shards.push_back({&slot, slot.name + suffix, part.empty() ? 0 : part.begin - slot.range.begin,
                      memory.slice(part.empty() ? Range{} : part.shifted(-held.begin))});
  }
}

}  // namespace

ModelState::ModelState(Model& model, const Worker& worker, const ParallelOptions& options,
                       std::optional<Optimizer> optimizer)
    : worker_(worker), shards_optimizer_(options.zero_stage >= 1), optimizer_(optimizer) {
  Stream& stream = worker.launcher.stream();
  for (const auto& layout : model.groups) {
    const int64_t size = layout->size();
    const Range shard = shard_of(size, worker.ranks.rank(), worker.ranks.size());
    Group group{layout.get(), shard, shards_optimizer_ ? shard : Range{0, size}};
    group.weights = Buffer(stream, DType::f32, size, layout->name + " weights");
    layout->weights = group.weights.tensor();
    if (optimizer) {
      group.gradients = Buffer(stream, DType::f32, size, layout->name + " gradients");
      layout->gradients = group.gradients.tensor();
      for (const std::string& name : optimizer->state_names()) {
        group.states.emplace_back(stream, DType::f32, group.updated.size(),
                                  layout->name + " " + name);
      }
      plan_updates(group, *optimizer);
    }
    groups_.push_back(std::move(group));
  }
}

// One update for each run of slots that are decayed alike.
void ModelState::plan_updates(Group& group, const Optimizer& optimizer) {
  const std::vector<Slot>& slots = group.layout->slots;
  int64_t first = 0;
  for (size_t i = 0; i < slots.size(); ++i) {
    const bool decays = optimizer.decays(slots[i].decays);
    if (i + 1 < slots.size() && optimizer.decays(slots[i + 1].decays) == decays) continue;
    const Range run = Range{first, slots[i].range.end}.within(group.updated);
    first = slots[i].range.end;
    if (run.empty()) continue;
    UpdateRange update{.weights = group.weights.tensor().slice(run),
                       .gradients = group.gradients.tensor().slice(run),
                       .decays = decays};
    for (size_t state = 0; state < group.states.size(); ++state) {
      update.states.at(state) =
          group.states[state].tensor().slice(run.shifted(-group.updated.begin));
    }
    group.updates.push_back(update);
  }
}

std::vector<Shard> ModelState::weight_shards() const {
  std::vector<Shard> shards;
  for (const Group& group : groups_) {
    add_shards(*group.layout, group.shard, group.weights.tensor(), {}, "", shards);
  }
  return shards;
}

std::vector<Shard> ModelState::optimizer_shards() const {
  std::vector<Shard> shards;
  if (!optimizer_) return shards;
  const std::vector<std::string> names = optimizer_->state_names();
  for (const Group& group : groups_) {
    for (size_t state = 0; state < names.size(); ++state) {
      add_shards(*group.layout, group.shard, group.states[state].tensor(), group.updated,
                 "." + names[state], shards);
    }
  }
  return shards;
}

void ModelState::share_weights() {
  for (const Group& group : groups_) worker_.collectives.all_gather(group.weights.tensor());
}

void ModelState::share_optimizer_state() {
  if (shards_optimizer_) return;
  for (const Group& group : groups_) {
    for (const Buffer& state : group.states) worker_.collectives.all_gather(state.tensor());
  }
}

void ModelState::reduce_gradients(int group) {
  const Tensor& gradients = groups_[group].gradients.tensor();
  worker_.collectives.reduce_scatter(gradients);
  if (!shards_optimizer_) worker_.collectives.all_gather(gradients);
}

Tensor ModelState::reduced_gradients(int group) const {
  return groups_[group].gradients.tensor().slice(groups_[group].shard);
}

void ModelState::update(const UpdateStep& step) {
  if (!optimizer_) throw std::logic_error("a model without an optimizer cannot be updated");
  Stream& stream = worker_.launcher.stream();
  for (const Group& group : groups_) {
    for (const UpdateRange& range : group.updates)
      optimizer_->update(worker_.launcher, range, step);
    const Tensor& gradients = group.gradients.tensor();
    stream.zero(gradients.slice({0, group.updated.begin}));
    stream.zero(gradients.slice({group.updated.end, gradients.count()}));
  }
  if (shards_optimizer_) share_weights();
}

int64_t ModelState::bytes() const {
  size_t total = 0;
  for (const Group& group : groups_) {
    total += group.weights.tensor().bytes() + group.gradients.tensor().bytes();
    for (const Buffer& state : group.states) total += state.tensor().bytes();
  }
  return static_cast<int64_t>(total);
}

}  // namespace lockstep
