// One rank's memory for a model's weights, gradients and optimizer state, under ZeRO stage 0 or 1.
//
// Both stages sum each gradient into its shard. Stage 0 then gathers the gradients and updates
// everything on every rank; stage 1 updates its shard and gathers the weights.
#pragma once

#include <optional>
#include <vector>

#include "lockstep/comm/collectives.hpp"
#include "lockstep/device/buffer.hpp"
#include "lockstep/models/model.hpp"
#include "lockstep/optim/optimizer.hpp"
#include "lockstep/parallel/options.hpp"

namespace lockstep {

// What a rank computes with.
struct Worker {
  const Communicator& ranks;
  Launcher& launcher;
  Collectives& collectives;
};

// This rank's part of a named tensor. It may be empty.
struct Shard {
  const Slot* slot;
  std::string name;
  int64_t first;  // Where in the tensor `values` begins.
  Tensor values;
};

class ModelState {
 public:
  // Gives the model's groups their memory. Without an optimizer there are only weights.
  ModelState(Model& model, const Worker& worker, const ParallelOptions& options,
             std::optional<Optimizer> optimizer);

  // Every rank lists every tensor. To load, write into the shards and then share them.
  std::vector<Shard> weight_shards() const;
  std::vector<Shard> optimizer_shards() const;
  void share_weights();
  void share_optimizer_state();

  // Collective.
  void reduce_gradients(int group);
  // This rank's shard of a group's gradients, which holds the sum once the group is reduced.
  Tensor reduced_gradients(int group) const;
  // Collective. Leaves the gradients zero.
  void update(const UpdateStep& step);

  int64_t bytes() const;

 private:
  struct Group {
    const ParameterGroup* layout;
    Range shard;
    Range updated;  // What this rank keeps optimizer state for.
    Buffer weights;
    Buffer gradients;
    std::vector<Buffer> states;
    std::vector<UpdateRange> updates;
  };

  static void plan_updates(Group& group, const Optimizer& optimizer);

  Worker worker_;
  bool shards_optimizer_;
  std::optional<Optimizer> optimizer_;
  std::vector<Group> groups_;
};

}  // namespace lockstep
