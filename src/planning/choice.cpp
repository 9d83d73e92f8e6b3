#include "lockstep/planning/choice.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/base/wording.hpp"
#include "lockstep/planning/stages.hpp"
#include "step_time.hpp"

namespace lockstep {
namespace {

// Divisors, largest first, so that the flags could give the same global batch.
std::vector<int64_t> micro_batch_sizes(const Workload& workload, int64_t asked) {
  if (workload.train == nullptr) return {0};
  std::vector<int64_t> sizes;
  for (int64_t size = asked; size >= 1; --size) {
    if (asked % size == 0) sizes.push_back(size);
  }
  return sizes;
}

RunLayout with_batches(const Estimator& estimator, const ParallelOptions& options, int64_t size,
                       int64_t eval_batch) {
  const Workload& workload = estimator.workload();
  RunLayout layout{
      .options = options,
      .replicas = estimator.machine().ranks / static_cast<int>(options.pipeline_parallel_size),
      .eval_batch = eval_batch};
  if (workload.train == nullptr) return layout;
  const int64_t examples = workload.train->size();
  layout.micro_batch_size = std::min(size, examples);
  layout.micro_batches = ceil_div(std::min(examples, workload.global_batch),
                                  layout.micro_batch_size * layout.replicas);
  return layout;
}

// Every way to save memory that adds to what the flags ask for.
std::vector<ParallelOptions> thriftier_options(const ParallelOptions& asked, bool trains,
                                               int replicas, bool may_offload) {
  const bool is_cut = asked.pipeline_parallel_size > 1;
  std::vector<ParallelOptions> all;
  for (ParallelOptions options = asked; options.zero_stage <= 3; ++options.zero_stage) {
    const bool is_asked = options.zero_stage == asked.zero_stage;
    if (is_asked || (replicas > 1 && (!is_cut || options.zero_stage == 1))) all.push_back(options);
    if (!may_offload || is_cut) continue;
    ParallelOptions offloading = options;
    offloading.offload_optimizer = trains;
    if (trains) all.push_back(offloading);
    offloading.offload_param = true;
    if (options.zero_stage == 3) all.push_back(offloading);
  }
  const size_t plain = all.size();
  for (size_t i = 0; trains && !asked.gradient_checkpointing && i < plain; ++i) {
    all.push_back(all[i]);
    all.back().gradient_checkpointing = true;
  }
  return all;
}

class LayoutSearch {
 public:
  LayoutSearch(Estimator& estimator, const LayoutRequest& request, MemoryCaps caps)
      : estimator_(estimator), request_(request), caps_(std::move(caps)) {}

  void try_batches(const ParallelOptions& options) {
    for (const int64_t size : micro_batch_sizes(estimator_.workload(), request_.train_batch)) {
      RunLayout layout = with_batches(estimator_, options, size, request_.eval_batch);
      bool fits = false;
      for (const std::vector<int>& starts : cuts_for(layout)) {
        layout.starts = starts;
        fits = fits || try_eval_batches(layout);
      }
      // Without a pipeline, smaller micro-batches are only slower.
      if (fits && layout.stages() == 1) return;
    }
  }

  const LayoutChoice& best() const { return best_; }

 private:
  double least_cap(const RunLayout& layout, int stage) const {
    int64_t least = INT64_MAX;
    for (int replica = 0; replica < std::min<int64_t>(layout.replicas, std::ssize(caps_.by_rank));
         ++replica) {
      least = std::min(least, caps_.of((stage * layout.replicas) + replica));
    }
    return static_cast<double>(std::max<int64_t>(least, 1));
  }

  // Even in work and, for when that does not fit, even in memory.
  std::vector<std::vector<int>> cuts_for(const RunLayout& layout) {
    const int stages = static_cast<int>(layout.options.pipeline_parallel_size);
    if (!request_.starts.empty()) return {request_.starts};
    if (stages == 1) return {{0}};
    const Model& model = estimator_.model();
    const std::vector<UnitCost> costs = estimator_.unit_costs(layout);
    const StateLayout whole = estimator_.state_layout(layout, 0);
    std::vector<double> flops;
    std::vector<double> bytes;
    std::vector<bool> counted_already(model.groups.size());
    const int64_t mean_in_flight = std::min<int64_t>(layout.micro_batches, (stages + 1) / 2);
    for (size_t unit = 0; unit < costs.size(); ++unit) {
      int64_t held = mean_in_flight * costs[unit].activations;
      for (const int group : model.units[unit].groups) {
        // The head pays for a tied table again, since it is never on the first stage.
        if (counted_already[group] && unit + 1 < costs.size()) continue;
        counted_already[group] = true;
        held += group_bytes(model, group, whole).model_state();
      }
      flops.push_back(costs[unit].flops);
      bytes.push_back(static_cast<double>(held));
    }
    std::vector<double> rooms(stages);
    for (int stage = 0; stage < stages; ++stage) rooms[stage] = least_cap(layout, stage);
    return {balance_stages(flops, std::vector<double>(stages, 1)), balance_stages(bytes, rooms)};
  }

  bool try_eval_batches(RunLayout layout) {
    while (!consider(layout)) {
      if (layout.eval_batch == 1 || estimator_.workload().evaluated.empty()) return false;
      layout.eval_batch = ceil_div(layout.eval_batch, 2);
    }
    return true;
  }

  bool consider(const RunLayout& layout) {
    std::vector<StageNeed> needs;
    double fullness = 0;
    for (int stage = 0; stage < layout.stages(); ++stage) {
      const StageNeed& need = needs.emplace_back(estimator_.need(layout, stage));
      if (need.state.offloaded > caps_.offloaded) {
        fullness =
            std::max(fullness, static_cast<double>(need.state.offloaded) /
                                   static_cast<double>(std::max<int64_t>(caps_.offloaded, 1)));
      }
      fullness = std::max(fullness, static_cast<double>(need.peak()) / least_cap(layout, stage));
    }
    const bool fits = fullness <= 1;
    const double score = fits ? step_seconds(estimator_, layout, needs) : fullness;
    if (fits == best_.fits ? score < score_ : fits) {
      best_ = {layout, fits};
      score_ = score;
    }
    return fits;
  }

  Estimator& estimator_;
  const LayoutRequest& request_;
  MemoryCaps caps_;
  LayoutChoice best_;
  double score_ = INFINITY;  // Seconds if it fits, and otherwise how full the fullest rank is.
};

void require_enough_units(const Estimator& estimator, int64_t stages) {
  const int64_t units = std::ssize(estimator.model().units);
  if (stages <= units) return;
  throw InputError(
      "--pipeline_parallel_size {}: the model has only {} to spread, and none is ever cut", stages,
      counted(units, "unit"));
}

}  // namespace

RunLayout layout_as_asked(Estimator& estimator, const LayoutRequest& request) {
  const int64_t stages = request.options.pipeline_parallel_size;
  if (stages == 1)
    return with_batches(estimator, request.options, request.train_batch, request.eval_batch);
  require_enough_units(estimator, stages);
  LayoutSearch search(estimator, request, {.by_rank = {INT64_MAX}, .offloaded = INT64_MAX});
  search.try_batches(request.options);
  return search.best().layout;
}

LayoutChoice fastest_that_fits(Estimator& estimator, const LayoutRequest& request,
                               const MemoryCaps& caps, bool may_cut) {
  const Machine& machine = estimator.machine();
  ParallelOptions asked = request.options;
  require_enough_units(estimator, asked.pipeline_parallel_size);
  const bool offloads = asked.offload_optimizer || asked.offload_param;
  const int64_t most_stages =
      may_cut && asked.pipeline_parallel_size == 1 && request.starts.empty() && !offloads
          ? std::min<int64_t>(machine.ranks, std::ssize(estimator.model().units))
          : asked.pipeline_parallel_size;
  LayoutSearch search(estimator, request, caps);
  for (; asked.pipeline_parallel_size <= most_stages; ++asked.pipeline_parallel_size) {
    if (machine.ranks % asked.pipeline_parallel_size != 0) continue;
    const int replicas = machine.ranks / static_cast<int>(asked.pipeline_parallel_size);
    for (const ParallelOptions& options :
         thriftier_options(asked, estimator.workload().train != nullptr, replicas,
                           machine.on_gpu && caps.offloaded > 0)) {
      search.try_batches(options);
    }
  }
  return search.best();
}

std::string describe(const RunLayout& layout) {
  std::string text = counted(layout.replicas, "replica");
  if (layout.stages() > 1)
    text = fmt::format("{} x {}", counted(layout.stages(), "pipeline stage"), text);
  text += fmt::format(", ZeRO stage {}", layout.options.zero_stage);
  if (layout.micro_batch_size > 0) {
    text += fmt::format(", {} micro-batch{} of up to {}", layout.micro_batches,
                        layout.micro_batches == 1 ? "" : "es", layout.micro_batch_size);
  }
  if (layout.options.gradient_checkpointing) text += ", with recomputation";
  if (layout.options.offload_optimizer) text += ", the optimizer offloaded";
  if (layout.options.offload_param) text += ", the weights offloaded";
  return text;
}

}  // namespace lockstep
