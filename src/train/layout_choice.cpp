#include "layout_choice.hpp"

#include <algorithm>

#include "lockstep/base/wording.hpp"
#include "lockstep/device/host_memory.hpp"
#include "lockstep/planning/stages.hpp"
#include "lockstep/train/length_pools.hpp"
#include "lockstep/train/text_evaluation.hpp"
#include "snapshot_room.hpp"

namespace lockstep {
namespace {

constexpr int64_t mebibyte = 1 << 20;

// In examples, on each replica.
int64_t train_batch_of(const TrainOptions& options, const Estimator& estimator) {
  if (!estimator.workload().in_tokens) return options.batches.per_device_train_batch_size;
  return ceil_div(estimator.workload().global_batch,
                  options.batches.gradient_accumulation_steps *
                      asked_replicas(options, estimator.machine().ranks));
}

LayoutRequest request_of(const TrainOptions& options, const Estimator& estimator,
                         std::vector<std::string>& notes) {
  const Model& model = estimator.model();
  const auto& map = options.placement.device_map;
  return {.options = options.parallel,
          .starts = map.empty() ? std::vector<int>{} : stages_of_map(model, map, notes),
          .train_batch = train_batch_of(options, estimator),
          .eval_batch = options.batches.per_device_eval_batch_size};
}

std::vector<int64_t> of_every_rank(const Communicator& ranks, int64_t mine) {
  std::vector<int64_t> all;
  for (const std::string& text : ranks.all_gather(std::to_string(mine)))
    all.push_back(std::stoll(text));
  return all;
}

// On the CPU it is asked only if a layout is to be chosen: the figure moves with the file cache.
std::vector<int64_t> free_by_rank(const RunContext& context, bool is_needed_on_host) {
  const Worker& worker = context.worker;
  const Stream& stream = worker.launcher.stream();
  const bool on_gpu = stream.space() == Space::cuda;
  if (!on_gpu && !is_needed_on_host) return {};
  const int sharing = on_gpu ? 1 : worker.ranks.split_by_node().size() + context.neighbours;
  std::optional<int64_t> free;
  worker.ranks.agree([&] { free = on_gpu ? stream.free_bytes() : available_host_bytes(); });
  return of_every_rank(worker.ranks, free ? *free / sharing : INT64_MAX);
}

std::string flags_for(const RunLayout& layout, const TrainOptions& options,
                      const Workload& workload) {
  const ParallelOptions& asked = options.parallel;
  const ParallelOptions& chosen = layout.options;
  const BatchOptions& batches = options.batches;
  std::string flags;
  if (chosen.zero_stage != asked.zero_stage)
    flags += fmt::format(" --zero_stage {}", chosen.zero_stage);
  if (chosen.offload_optimizer != asked.offload_optimizer) flags += " --offload_optimizer";
  if (chosen.offload_param != asked.offload_param) flags += " --offload_param";
  if (chosen.gradient_checkpointing != asked.gradient_checkpointing)
    flags += " --gradient_checkpointing";
  if (layout.eval_batch != batches.per_device_eval_batch_size) {
    flags += fmt::format(" --per_device_eval_batch_size {}", layout.eval_batch);
  }
  if (workload.train != nullptr && !workload.in_tokens &&
      layout.micro_batch_size <
          std::min(batches.per_device_train_batch_size, workload.train->size())) {
    flags += fmt::format(" --per_device_train_batch_size {} --gradient_accumulation_steps {}",
                         layout.micro_batch_size,
                         batches.gradient_accumulation_steps * batches.per_device_train_batch_size /
                             layout.micro_batch_size);
  }
  return flags;
}

// For a layout that the flags fix, and that is too large for this rank's GPU.
[[noreturn]] void fail_for_memory(Estimator& estimator, const TrainOptions& options,
                                  const StageNeed& need, const std::vector<int64_t>& free, int rank,
                                  const std::string& device) {
  std::vector<std::string> notes;
  const LayoutChoice other =
      fastest_that_fits(estimator, request_of(options, estimator, notes),
                        {.by_rank = free, .offloaded = INT64_MAX}, /*may_cut=*/false);
  const std::string flags = flags_for(other.layout, options, estimator.workload());
  std::string remedy = "no layout fits: try shorter examples, --bf16, --lora_r or more GPUs";
  if (other.fits) remedy = "it would fit with" + (flags.empty() ? " --device_map auto" : flags);
  throw RunError(
      "out of memory on the {}: the run needs {} ({} of model state and {} of activations), and {} "
      "is free; {}",
      device, format_bytes(need.peak()), format_bytes(need.state.on_device()),
      format_bytes(need.activations + need.cache), format_bytes(free[rank]), remedy);
}

}  // namespace

int64_t asked_replicas(const TrainOptions& options, int ranks) {
  return ranks / options.parallel.pipeline_parallel_size;
}

Workload workload_of(const Inputs& inputs, Timetable* timetable, int64_t global_batch) {
  Workload workload;
  for (const Dataset* data : {inputs.validation.get(), inputs.test.get()}) {
    if (data != nullptr) workload.evaluated.push_back(data);
  }
  if (inputs.search) workload.decoder = std::bind_front(evaluation_decoder_size, *inputs.search);
  if (timetable == nullptr) return workload;
  workload.train = inputs.train.get();
  workload.global_batch = global_batch;
  workload.steps = timetable->total_steps();
  workload.examples_of = [timetable](int64_t step) { return timetable->examples_of(step); };
  if (const LengthPools* pools = timetable->pools(); pools != nullptr && pools->in_tokens()) {
    workload.in_tokens = true;
    workload.global_batch = pools->most_examples();
    workload.steps = pools->batches();
  }
  return workload;
}

int64_t host_overhead(const TrainOptions& options) {
  // Measured: oneDNN's code and packing buffers, the pieces of loading, saving and reducing, and
  // the f32 panels of 16-bit products.
  const int64_t to_come = options.parallel.dtype == DType::f32 ? 16 : 28;
  // More threads take more, and a cap must hold all the same.
  const int64_t headroom = options.placement.automatic ? 24 : 0;
  return (ceil_div(resident_bytes(), mebibyte) + to_come + headroom) * mebibyte;
}

Estimator estimator_for(Model& model, const TrainOptions& options, Workload workload,
                        Machine machine) {
  return {model, std::move(workload), machine, options.parallel.dtype,
          static_cast<int>(Optimizer(options.optimizer).state_names().size())};
}

std::optional<MemoryCaps> caps_of(const PlacementOptions& placement, bool on_gpu,
                                  const std::vector<int64_t>& free) {
  MemoryCaps caps{.by_rank = placement.max_memory,
                  .offloaded = placement.max_cpu_memory.value_or(INT64_MAX)};
  if (caps.by_rank.empty() && placement.max_cpu_memory) caps.by_rank = {INT64_MAX};
  if (!on_gpu && placement.max_cpu_memory) {
    for (int64_t& cap : caps.by_rank) cap = std::min(cap, *placement.max_cpu_memory);
  }
  if (caps.by_rank.empty() && free.empty()) return std::nullopt;
  if (free.empty()) return caps;
  std::vector<int64_t> both = free;
  for (int rank = 0; !caps.by_rank.empty() && rank < std::ssize(free); ++rank) {
    both[rank] = std::min(free[rank], caps.of(rank));
  }
  caps.by_rank = both;
  return caps;
}

LayoutChoice choose_layout(Estimator& estimator, const TrainOptions& options,
                           const std::optional<MemoryCaps>& caps, std::vector<std::string>& notes) {
  const LayoutRequest request = request_of(options, estimator, notes);
  if (!options.placement.automatic) return {layout_as_asked(estimator, request), true};
  return fastest_that_fits(estimator, request, caps.value_or(MemoryCaps{{INT64_MAX}, INT64_MAX}),
                           /*may_cut=*/true);
}

std::string explain_misfit(Estimator& estimator, const RunLayout& closest, const MemoryCaps& caps) {
  int worst_rank = 0;
  StageNeed worst;
  int64_t largest = 0;
  for (int stage = 0; stage < closest.stages(); ++stage) {
    const StageNeed need = estimator.need(closest, stage);
    largest = std::max(largest, need.peak());
    for (int rank = stage * closest.replicas; rank < (stage + 1) * closest.replicas; ++rank) {
      if (rank > 0 && need.peak() - caps.of(rank) <= worst.peak() - caps.of(worst_rank)) continue;
      worst_rank = rank;
      worst = need;
    }
  }
  const StateBytes whole = state_bytes(
      estimator.model(), estimator.state_layout({.options = {.dtype = closest.options.dtype}}, 0));
  // The process's own share differs a little from one start to the next.
  const int64_t enough = ceil_div(largest, mebibyte) + (worst.overhead > 0 ? 4 : 0);
  const std::string offloaded =
      worst.state.offloaded > 0
          ? fmt::format(" and cpu={}MiB", ceil_div(worst.state.offloaded, mebibyte))
          : "";
  return fmt::format(
      "no layout fits in the memory. The model's state alone is {} ({} of weights, {} of gradients "
      "and {} of "
      "optimizer state), to be shared by {}. The leanest layout is {}; there rank {} needs {} and "
      "may use {}. "
      "The smallest cap that would do is --max_memory {}MiB{}",
      format_bytes(whole.model_state()), format_bytes(whole.weights), format_bytes(whole.gradients),
      format_bytes(whole.optimizer), counted(estimator.machine().ranks, "rank"), describe(closest),
      worst_rank, format_bytes(worst.peak()), format_bytes(caps.of(worst_rank)), enough, offloaded);
}

SettledLayout settle_layout(const RunContext& context, const TrainOptions& options, Model& model,
                            Workload workload, const Timetable* timetable) {
  const Communicator& ranks = context.worker.ranks;
  const Stream& stream = context.worker.launcher.stream();
  const PlacementOptions& placement = options.placement;
  Machine machine{.ranks = ranks.size(), .on_gpu = stream.space() == Space::cuda};
  if (!machine.on_gpu && placement.automatic) {
    machine.overhead = std::ranges::max(of_every_rank(ranks, host_overhead(options)));
  }
  const bool has_caps = !placement.max_memory.empty() || placement.max_cpu_memory;
  const std::vector<int64_t> free = free_by_rank(context, placement.automatic && !has_caps);

  // Every rank has the same figures, so each reaches the same layout by itself.
  SettledLayout settled;
  ranks.agree([&] {
    Estimator estimator = estimator_for(model, options, std::move(workload), machine);
    const std::optional<MemoryCaps> caps = caps_of(placement, machine.on_gpu, free);
    std::vector<std::string> notes;
    const LayoutChoice choice = choose_layout(estimator, options, caps, notes);
    for (const std::string& note : notes) context.log.info("note: {}", note);
    if (!choice.fits && caps)
      throw InputError("{}", explain_misfit(estimator, choice.layout, *caps));
    const int stage = choice.layout.stage_of(ranks.rank());
    settled = {choice.layout, estimator.need(choice.layout, stage)};
    if (timetable != nullptr) {
      settled.snapshot = snapshot_bytes(estimator, options, choice.layout, *timetable, stage);
    }
    if (machine.on_gpu && settled.need.peak() > free[ranks.rank()]) {
      fail_for_memory(estimator, options, settled.need, free, ranks.rank(), stream.device_name());
    }
  });
  return settled;
}

}  // namespace lockstep
