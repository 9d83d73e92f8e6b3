// W&B's sweep file: what to vary, how to search, and what counts as good.
#pragma once

#include <optional>

#include "lockstep/sweep/hyperband.hpp"
#include "lockstep/sweep/parameter.hpp"

namespace lockstep {

enum class SweepMethod : uint8_t { grid, random, bayes };

// What Bayesian search takes for the score of a trial that has none.
enum class Impute : uint8_t { worst, best, latest };

struct SweepMetric {
  std::string written;  // As the file has it: "eval/accuracy". Empty if it has no metric.
  std::string name;     // As a run's log has it: "eval_accuracy", or "loss".
  bool maximize = false;
  std::optional<double> target;
  Impute impute = Impute::worst;
  std::optional<Impute> impute_while_running;

  // The lower, the better.
  double cost(double value) const { return maximize ? -value : value; }
};

struct SweepFile {
  std::string path;
  std::string name;
  std::string project;
  SweepMethod method = SweepMethod::grid;
  SweepMetric metric;
  std::vector<SweepParameter> parameters;  // By name. In a grid, all are choices.
  std::optional<Hyperband> hyperband;
  std::optional<int64_t> run_cap;
  std::vector<std::string> notes;  // On the keys that have no effect here.
};

std::string_view name_of(SweepMethod method);

// YAML or JSON. Whether the parameters are flags of `train` is not its concern.
SweepFile read_sweep_file(const std::string& path);

}  // namespace lockstep
