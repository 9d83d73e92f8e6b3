#include "sweep_plan.hpp"

#include <fmt/ranges.h>

#include "lockstep/sweep/search.hpp"

namespace lockstep {
namespace {

constexpr std::string_view evaluation_prefix = "eval_";

// Without one in the file, trials are ranked by what each run judges itself by.
void settle_metric(SweepFile& file, const TrainOptions& example) {
  SweepMetric& metric = file.metric;
  if (metric.name.empty()) {
    const std::string& best = example.best.metric;
    metric.name = example.do_eval ? "eval_" + (best.empty() ? "loss" : best) : "loss";
    metric.written = metric.name;
    metric.maximize = !best.empty() && example.best.greater_is_better;
  }
  const bool is_evaluated = metric.name != "loss";
  if (is_evaluated && !example.do_eval) {
    throw InputError("{}: the metric {} needs --do_eval or an --eval_strategy", file.path,
                     metric.written);
  }
  if (file.hyperband &&
      (is_evaluated ? example.evaluation : example.logging).strategy == Strategy::no) {
    throw InputError("{}: Hyperband follows {} during training, which needs --{} steps or epoch",
                     file.path, metric.written,
                     is_evaluated ? "eval_strategy" : "logging_strategy");
  }
}

std::string identity_of(const SweepParameter& parameter) {
  if (parameter.shape == SweepParameter::Shape::choice) {
    return fmt::format("{}{}{}", fmt::join(parameter.values, ", "),
                       parameter.probabilities.empty() ? "" : " with probabilities ",
                       fmt::join(parameter.probabilities, ", "));
  }
  const auto rounded = [&](double quantile) {
    return std::strtod(parameter.value_at(quantile).c_str(), nullptr);
  };
  return fmt::format("{:.6g} to {:.6g} around {:.6g}", rounded(1e-9), rounded(1 - 1e-9),
                     rounded(0.5));
}

}  // namespace

SweepPlan::SweepPlan(const std::vector<std::string>& arguments, int ranks)
    : options(parse_sweep_options(arguments, ranks)),
      file(read_sweep_file(options.file)),
      flags(file, options),
      folder(flags.example().output.output_dir),
      name(file.name.empty() ? flags.example().output.run_name : file.name),
      most_trials(std::min(options.count.value_or(INT64_MAX), file.run_cap.value_or(INT64_MAX))) {
  settle_metric(file, flags.example());
  if (name.empty()) name = (fs::absolute(folder) / "").lexically_normal().parent_path().filename();
  if (file.method == SweepMethod::grid) {
    most_trials = std::min(most_trials, grid_size(file.parameters));
  } else if (most_trials == INT64_MAX) {
    throw InputError("{}: {} search has no end; give --count N, or run_cap in the file", file.path,
                     name_of(file.method));
  }
}

Rehearsal SweepPlan::rehearse_trial(const RunContext& context) {
  TrainOptions example = flags.example();
  SweepMetric& metric = file.metric;
  if (metric.name != "loss") {
    const std::string wanted = metric.name.substr(evaluation_prefix.size());
    if (!example.best.metric.empty() && example.best.metric != wanted) rehearse(context, example);
    example.best.metric = wanted;
  }
  Rehearsal rehearsal;
  const Stopwatch start_up;
  try {
    rehearsal = rehearse(context, example);
  } catch (const AgreedError& error) {
    const std::string_view message = error.what();
    const std::string flag = "--metric_for_best_model " + example.best.metric;
    if (!message.starts_with(flag) || example.best.metric == flags.example().best.metric) throw;
    throw AgreedError(exit_bad_input, fmt::format("{}: metric {}{}", file.path, metric.written,
                                                  message.substr(flag.size())));
  }
  start_up_seconds = start_up.seconds();
  if (metric.name != "loss") metric.name = rehearsal.best_metric;
  context.worker.ranks.agree([&] { flags.require_effect_in(rehearsal.task); });

  RunSettings& settings = rehearsal.settings;
  std::vector<std::string> names;
  for (const SweepParameter& parameter : file.parameters) {
    names.push_back(parameter.name);
    settings["parameter " + parameter.name] = identity_of(parameter);
  }
  const BatchOptions& batches = example.batches;
  settings["list of parameters"] = fmt::format("{}", fmt::join(names, ", "));
  settings["kind of search"] = file.method == SweepMethod::grid ? "grid" : "random or bayes";
  settings["sweep's metric"] = (metric.maximize ? "highest " : "lowest ") + metric.name;
  settings["number of ranks in a trial"] = std::to_string(options.ranks_per_trial);
  settings["batch size"] =
      std::to_string(batches.per_device_train_batch_size * batches.gradient_accumulation_steps);
  settings["length of a trial"] = batches.max_steps > 0
                                      ? fmt::format("{} steps", batches.max_steps)
                                      : fmt::format("{} epochs", batches.num_train_epochs);
  return rehearsal;
}

}  // namespace lockstep
