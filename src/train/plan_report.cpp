#include "plan_report.hpp"

#include <algorithm>
#include <array>

#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/planning/stages.hpp"

namespace lockstep {
namespace {

constexpr int64_t bar_width = 40;

struct MemoryRow {
  std::string_view label;
  std::string_view key;
  int64_t bytes;
};

std::array<MemoryRow, 6> rows_of(const StageNeed& need) {
  return {{{"weights", "weights_bytes", need.state.weights},
           {"gradients", "gradients_bytes", need.state.gradients},
           {"optimizer state", "optimizer_bytes", need.state.optimizer},
           {"activations", "activations_bytes", need.activations},
           {"buffers", "buffers_bytes", need.state.windows + need.cache},
           {"the process", "process_bytes", need.overhead}}};
}

int64_t snapshot_of(const PlanReport& report, int stage) {
  return report.snapshots.empty() ? 0 : report.snapshots[stage];
}

int64_t peak_of(const PlanReport& report, int stage) {
  return report.stages[stage].peak() + (report.on_gpu ? 0 : snapshot_of(report, stage));
}

std::string units_of(const PlanReport& report, int stage) {
  return describe_units(report.model,
                        PipelineStage{report.choice.layout.starts, stage}.units(report.model));
}

std::string stage_table(const PlanReport& report, int stage, int64_t full_bar) {
  const StageNeed& need = report.stages[stage];
  const int replicas = report.choice.layout.replicas;
  const int first = stage * replicas;
  std::string text = replicas == 1
                         ? fmt::format("\nrank {}", first)
                         : fmt::format("\neach of ranks {} to {}", first, first + replicas - 1);
  text += fmt::format(": {}\n", units_of(report, stage));
  const auto add = [&](std::string_view label, int64_t bytes, char mark) {
    const auto length = static_cast<size_t>(
        ceil_div(std::min(bytes, full_bar) / 16 * bar_width, (full_bar / 16) + 1));
    text +=
        fmt::format("  {:<16}{:>11}  {}\n", label, format_bytes(bytes), std::string(length, mark));
  };
  for (const MemoryRow& row : rows_of(need)) {
    if (row.bytes > 0) add(row.label, row.bytes, '#');
  }
  if (need.state.offloaded > 0) add("less, offloaded", need.state.offloaded, '-');
  if (const int64_t snapshot = snapshot_of(report, stage); snapshot > 0) {
    add(report.on_gpu ? "host's snapshot" : "snapshot", snapshot, report.on_gpu ? '.' : '#');
  }
  add("peak", peak_of(report, stage), '#');
  if (report.caps && report.caps->of(first) < INT64_MAX) add("cap", report.caps->of(first), '=');
  if (need.traffic > 0) text += fmt::format("  sends {} a step\n", format_bytes(need.traffic));
  return text;
}

}  // namespace

std::string plan_table(const PlanReport& report) {
  std::string text = fmt::format("model: {}, {} parameters\n", report.model.architecture,
                                 format_count(report.model.parameter_count()));
  for (const std::string& note : report.notes) text += fmt::format("note: {}\n", note);
  if (report.steps) text += fmt::format("steps: {}\n", format_count(*report.steps));
  if (report.global_batch > 0)
    text += fmt::format("global batch: {}\n", format_count(report.global_batch));
  const RunLayout& layout = report.choice.layout;
  text += fmt::format("layout{}: {}, in {} on {}\n",
                      report.choice.fits ? "" : " (the leanest; it does not fit)", describe(layout),
                      name_of(layout.options.dtype), report.on_gpu ? "GPUs" : "CPUs");
  int64_t full_bar = 1;
  for (int stage = 0; stage < layout.stages(); ++stage)
    full_bar = std::max(full_bar, peak_of(report, stage) + report.stages[stage].state.offloaded);
  if (report.caps && report.caps->of(0) < INT64_MAX)
    full_bar = std::max(full_bar, report.caps->of(0));
  for (int stage = 0; stage < layout.stages(); ++stage)
    text += stage_table(report, stage, full_bar);
  if (report.disk_bytes)
    text += fmt::format("\ndisk at its peak: {}\n", format_bytes(*report.disk_bytes));
  return text;
}

std::string plan_json(const PlanReport& report) {
  const RunLayout& layout = report.choice.layout;
  const auto or_null = [](const std::optional<int64_t>& value) {
    return value ? Json(*value) : Json();
  };
  Json ranks = Json::array();
  for (int stage = 0; stage < layout.stages(); ++stage) {
    const StageNeed& need = report.stages[stage];
    Json rank{{"peak_bytes", peak_of(report, stage)},
              {"pipeline_stage", stage},
              {"units", units_of(report, stage)},
              {"unit_count", PipelineStage{layout.starts, stage}.units(report.model).size()}};
    for (const MemoryRow& row : rows_of(need)) rank[std::string(row.key)] = row.bytes;
    rank["snapshot_bytes"] = snapshot_of(report, stage);
    rank["offloaded_bytes"] = need.state.offloaded;
    rank["sent_bytes_per_step"] = need.traffic;
    ranks.insert(ranks.end(), layout.replicas, rank);
  }
  const Json plan{{"parameters", report.model.parameter_count()},
                  {"steps", or_null(report.steps)},
                  {"global_batch", report.global_batch},
                  {"device", report.on_gpu ? "cuda" : "cpu"},
                  {"fits", report.choice.fits},
                  {"layout",
                   {{"pipeline_parallel_size", layout.stages()},
                    {"replicas", layout.replicas},
                    {"zero_stage", layout.options.zero_stage},
                    {"gradient_checkpointing", layout.options.gradient_checkpointing},
                    {"offload_optimizer", layout.options.offload_optimizer},
                    {"offload_param", layout.options.offload_param},
                    {"micro_batch_size", layout.micro_batch_size},
                    {"micro_batches", layout.micro_batches},
                    {"eval_batch_size", layout.eval_batch}}},
                  {"peak_disk_bytes", or_null(report.disk_bytes)},
                  {"notes", report.notes},
                  {"ranks", ranks}};
  return plan.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep
