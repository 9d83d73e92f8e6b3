#include "snapshot_room.hpp"

#include <array>

#include "frozen_tables.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/device/host_memory.hpp"

namespace lockstep {
namespace {

bool saves_before_the_end(const TrainOptions& options, const Timetable& timetable) {
  const auto comes_early = [&](const Interval& interval) {
    const int64_t first = interval.strategy == Strategy::epoch ? timetable.steps_per_epoch()
                                                               : timetable.steps_between(interval);
    return (interval.strategy == Strategy::epoch || interval.strategy == Strategy::steps) &&
           first < timetable.total_steps();
  };
  const bool saves_best =
      options.best.load_best_model_at_end || options.saving.strategy == Strategy::best;
  return comes_early(options.saving) || (saves_best && comes_early(options.evaluation));
}

int64_t saved_bytes(const Estimator& estimator, const TrainOptions& options,
                    const RunLayout& layout, int stage) {
  const OutputOptions& output = options.output;
  const Model& model = estimator.model();
  const StateLayout state = estimator.state_layout(layout, stage);
  const auto weight =
      static_cast<int64_t>(size_of(output.save_only_model ? output.save_dtype : DType::f32));
  const int64_t moments = output.save_only_model ? 0 : int64_t{4} * state.moments;
  int64_t bytes = 0;
  for (int index = 0; index < std::ssize(model.groups); ++index) {
    const ParameterGroup& group = *model.groups[index];
    if (!group.saved || state.pipeline.holders(model, index).front() != stage) continue;
    if (!group.trainable && shares_frozen_tensors(model)) continue;
    bytes += ceil_div(group.size(), layout.replicas) * (weight + (group.trainable ? moments : 0));
  }
  return bytes;
}

}  // namespace

int64_t snapshot_bytes(Estimator& estimator, const TrainOptions& options, const RunLayout& layout,
                       const Timetable& timetable, int stage) {
  if (!options.output.background_save || !saves_before_the_end(options, timetable)) return 0;
  const bool on_gpu = estimator.machine().on_gpu;
  const std::optional<MemoryCaps> caps = caps_of(options.placement, on_gpu, {});
  for (int other = 0; caps && other < layout.stages(); ++other) {
    const StageNeed need = estimator.need(layout, other);
    const int64_t total = saved_bytes(estimator, options, layout, other) +
                          (on_gpu ? need.state.offloaded : need.peak());
    for (int rank = other * layout.replicas; rank < (other + 1) * layout.replicas; ++rank) {
      if (total > (on_gpu ? caps->offloaded : caps->of(rank))) return 0;
    }
  }
  return saved_bytes(estimator, options, layout, stage);
}

bool has_room_for_snapshot(const RunContext& context, const SettledLayout& settled) {
  const Communicator& ranks = context.worker.ranks;
  const bool on_gpu = context.worker.launcher.stream().space() == Space::cuda;
  const int sharing = ranks.split_by_node().size() + context.neighbours;
  const int64_t need = settled.snapshot + resident_bytes() +
                       (on_gpu ? settled.need.state.offloaded : settled.need.tensors());
  // A fifth is left for the file cache, which a job's limit counts too.
  const bool fits = need <= available_host_bytes().value_or(0) / sharing / 5 * 4;
  std::array counts{static_cast<double>(settled.snapshot), fits ? 0.0 : 1.0};
  ranks.sum(counts);
  if (counts[0] == 0) return false;
  const std::string size = format_bytes(static_cast<int64_t>(counts[0]));
  if (counts[1] > 0) {
    context.log.info("checkpoints: training waits for each; a snapshot of {} has no room", size);
    return false;
  }
  context.log.info("checkpoints: written in the background, from a snapshot of {} in all", size);
  return true;
}

}  // namespace lockstep
