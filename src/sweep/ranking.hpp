// A sweep's results: the table, ranking.json and the page.
#pragma once

#include "lockstep/sweep/trial.hpp"
#include "sweep_plan.hpp"

namespace lockstep {

// "epochs 3, learning_rate 0.000123"
std::string values_text(const JsonValues& values);

// With the command that repeats the winner, and the one that uploads to W&B.
void print_ranking(Log& log, const SweepPlan& plan, std::span<const Trial> trials);

// ranking.json
void write_ranking(const SweepPlan& plan, std::span<const Trial> trials);
// report.html and metrics.jsonl
void write_ranking_page(const SweepPlan& plan, std::span<const Trial> trials);

}  // namespace lockstep
