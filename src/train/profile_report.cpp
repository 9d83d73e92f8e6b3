#include "profile_report.hpp"

#include <algorithm>
#include <array>

#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

constexpr std::array op_kind_names{"products",      "attention", "kernels",
                                   "communication", "waiting",   "data"};
constexpr size_t most_ops_printed = 24;

double share_of_limit(const StepTotals& totals) {
  return totals.useful_flops / totals.seconds / totals.best_rate;
}

std::string achieved_rate(const Json& op) {
  const double seconds = op["seconds"];
  const double flops = op["flops"];
  const double bytes = op["bytes"];
  if (flops > 0) return fmt::format("{:9.1f} GFLOP/s", flops / seconds / 1e9);
  return bytes > 0 ? fmt::format("{:9.2f} GB/s", bytes / seconds / 1e9) : "";
}

void print_kinds(Log& log, const Json& ranks, double steps) {
  log.info("  {:<44}{:>10}{:>10}{:>10}", "ms a step, over the ranks", "least", "mean", "most");
  for (const auto& kind : ranks[0]["seconds_by_kind"].items()) {
    double least = HUGE_VAL;
    double most = 0;
    double sum = 0;
    for (const Json& rank : ranks) {
      const double time = 1e3 * rank["seconds_by_kind"][kind.key()].get<double>() / steps;
      least = std::min(least, time);
      most = std::max(most, time);
      sum += time;
    }
    log.info("  {:<44}{:10.1f}{:10.1f}{:10.1f}", kind.key(), least,
             sum / static_cast<double>(ranks.size()), most);
  }
}

void print_ops(Log& log, const Json& rank, double steps) {
  log.info("  {:<44}{:>10}{:>10}{:>10}", "rank 0's longest ops, a step", "ms", "share", "calls");
  const Json& ops = rank["ops"];
  for (size_t i = 0; i < std::min(ops.size(), most_ops_printed); ++i) {
    const Json& op = ops[i];
    const double seconds = op["seconds"];
    log.info("  {:<44}{:10.1f}{:9.1f}%{:10.0f}{}", op["name"].get<std::string>(),
             1e3 * seconds / steps, 100 * seconds / rank["seconds"].get<double>(),
             op["calls"].get<double>() / steps, achieved_rate(op));
  }
}

}  // namespace

std::string describe_speed(const StepTotals& all_ranks) {
  const double seconds = all_ranks.seconds;
  std::string speed =
      fmt::format("speed: {:.3g} s a step, {} tokens a second, {:.1f} useful GFLOP/s",
                  seconds / static_cast<double>(all_ranks.steps),
                  format_count(std::llround(static_cast<double>(all_ranks.tokens) / seconds)),
                  all_ranks.useful_flops / seconds / 1e9);
  if (all_ranks.best_rate == 0) return speed;
  return fmt::format("{}: {:.0f}% of the limit, which is the fastest f32 product's {:.1f}", speed,
                     100 * share_of_limit(all_ranks), all_ranks.best_rate / 1e9);
}

Json profile_of_run(const StepTotals& all_ranks) {
  return {{"steps", all_ranks.steps},
          {"tokens", all_ranks.tokens},
          {"seconds", all_ranks.seconds},
          {"useful_flops", all_ranks.useful_flops},
          {"best_flops_a_second", all_ranks.best_rate},
          {"share_of_limit", share_of_limit(all_ranks)},
          {"ranks", Json::array()}};
}

Json profile_of_rank(const StepTotals& totals, const OpTimes& times) {
  std::multimap<double, Json, std::greater<>> longest_first;
  std::array<double, op_kind_names.size()> by_kind{};
  for (const auto& [name, op] : times.ops) {
    const auto kind = static_cast<size_t>(op.kind);
    by_kind.at(kind) += op.seconds;
    longest_first.emplace(op.seconds, Json{{"name", name},
                                           {"kind", op_kind_names.at(kind)},
                                           {"calls", op.calls},
                                           {"seconds", op.seconds},
                                           {"flops", op.flops},
                                           {"bytes", op.bytes}});
  }
  Json rank{{"seconds", totals.seconds}, {"useful_flops", totals.useful_flops}};
  double rest = totals.seconds;
  for (size_t kind = 0; kind < by_kind.size(); ++kind) {
    rank["seconds_by_kind"][op_kind_names.at(kind)] = by_kind.at(kind);
    rest -= by_kind.at(kind);
  }
  rank["seconds_by_kind"]["the rest"] = rest;
  for (auto& [seconds, op] : longest_first) rank["ops"].push_back(std::move(op));
  return rank;
}

void print_profile(Log& log, const Json& profile) {
  log.info("profile of {}, which profile.json has in full:", counted(profile["steps"], "step"));
  print_kinds(log, profile["ranks"], profile["steps"]);
  print_ops(log, profile["ranks"][0], profile["steps"]);
}

}  // namespace lockstep
