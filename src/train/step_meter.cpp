#include "step_meter.hpp"

#include <array>

#include "lockstep/base/json.hpp"
#include "lockstep/device/buffer.hpp"
#include "lockstep/kernels/product.hpp"
#include "lockstep/parallel/unit_runner.hpp"
#include "metered_devices.hpp"
#include "profile_report.hpp"

namespace lockstep {
namespace {

// A smaller model's whole run may take less time than the measurement.
constexpr int64_t least_parameters_to_judge = 5'000'000;

double seconds_of_square_product(Launcher& launcher, int64_t side) {
  Stream& stream = launcher.stream();
  const Buffer memory(stream, DType::f32, 3 * side * side, "a product to time");
  const auto square = [&](int index) {
    return memory.tensor().slice(shard_of(3 * side * side, index, 3)).shaped(side, side);
  };
  // Not zeros, on which a processor draws less power and runs faster.
  std::vector<float> row(side);
  for (uint32_t i = 0; i < row.size(); ++i) row[i] = RandomKey(1).uniform(i) - 0.5F;
  for (int64_t i = 0; i < 2 * side; ++i) {
    stream.copy(host_view(row), memory.tensor().slice({i * side, (i + 1) * side}));
  }
  double least = HUGE_VAL;
  for (int round = 0; round < 6; ++round) {
    stream.synchronize();
    const Stopwatch clock;
    launcher.multiply({.a = square(0), .b = square(1), .out = square(2)});
    stream.synchronize();
    least = std::min(least, clock.seconds());
  }
  return least;
}

double best_product_rate(Launcher& launcher) {
  constexpr double long_enough = 0.005;
  double best = 0;
  for (int64_t side = 96; side <= 6144; side *= 2) {
    const double seconds = seconds_of_square_product(launcher, side);
    best = std::max(best, 2 * static_cast<double>(side * side * side) / seconds);
    if (seconds > long_enough) break;
  }
  return best;
}

}  // namespace

StepMeter::StepMeter(const Worker& plain, bool by_op)
    : plain_(plain),
      times_{.by_op = by_op},
      launcher_(metered(plain.launcher, times_)),
      collectives_(metered(plain.collectives, plain.ranks, times_)) {}

void StepMeter::find_best_rate(const Model& model) {
  if (!times_.by_op && model.parameter_count() < least_parameters_to_judge) return;
  totals_.best_rate = best_product_rate(plain_.launcher);
}

void StepMeter::begin_step() {
  if (++steps_begun_ == 2) {
    totals_ = {.best_rate = totals_.best_rate};
    times_.ops.clear();
  }
  times_.flops = 0;
  times_.in_step = true;
  step_clock_ = {};
}

void StepMeter::note_data_taken() {
  if (!times_.by_op) return;
  times_.add("making batches", {.kind = OpKind::data, .seconds = step_clock_.seconds()});
}

void StepMeter::end_step(int64_t tokens, const Model& model, const StateLayout& layout,
                         const Batch& batch) {
  times_.in_step = false;
  totals_.seconds += step_clock_.seconds();
  if (steps_begun_ == 1 && layout.options.gradient_checkpointing) {
    const auto flops = [&](bool recompute) {
      return dry_run(model, batch, {.training = true}, recompute, layout.pipeline).flops;
    };
    if (const double all = flops(true); all > 0) useful_share_ = flops(false) / all;
  }
  // A machine's speed drifts, so the run's own products may beat the first measurement.
  if (totals_.best_rate > 0) totals_.best_rate = std::max(totals_.best_rate, times_.best_rate);
  ++totals_.steps;
  totals_.tokens += tokens;
  totals_.useful_flops += useful_share_ * times_.flops;
}

void StepMeter::report(Log& log, const fs::path& folder) const {
  if (totals_.steps == 0) return;
  const Communicator& ranks = plain_.ranks;
  std::array sums{totals_.useful_flops, totals_.best_rate, totals_.seconds};
  ranks.sum(sums);
  const StepTotals all{totals_.steps, totals_.tokens, sums[2] / ranks.size(), sums[0], sums[1]};
  log.line(describe_speed(all));
  if (!times_.by_op) return;

  const std::vector<std::string> of_ranks = ranks.gather(profile_of_rank(totals_, times_).dump());
  ranks.agree_on_root([&] {
    Json profile = profile_of_run(all);
    for (const std::string& text : of_ranks) profile["ranks"].push_back(Json::parse(text));
    print_profile(log, profile);
    write_json(folder / "profile.json", profile);
    return "";
  });
}

}  // namespace lockstep
