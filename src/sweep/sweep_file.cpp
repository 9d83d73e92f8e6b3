#include "lockstep/sweep/sweep_file.hpp"

#include <algorithm>
#include <array>

#include "distributions.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/config/typed_yaml.hpp"

namespace lockstep {
namespace {

constexpr std::array<std::string_view, 3> method_names{"grid", "random", "bayes"};

// Scripts call one metric eval/accuracy, val_acc or Validation/Accuracy.
std::string logged_name(const std::string& written) {
  std::string name = written;
  std::ranges::replace(name, '/', '_');
  const std::string lower = lower_case(name);
  if (lower == "loss" || lower == "train_loss") return "loss";
  if (name.starts_with("eval_")) return name;
  for (const std::string_view prefix : {"eval_", "val_", "valid_", "validation_"}) {
    if (lower.starts_with(prefix)) name = lower.substr(prefix.size());
  }
  if (name == "acc") return "eval_accuracy";
  return "eval_" + (name == "ppl" ? "perplexity" : name);
}

SweepMetric read_metric(const SweepSection& section, std::vector<std::string>& notes) {
  section.allow_only({"name", "goal", "target", "impute", "impute_while_running"});
  SweepMetric metric{.written = section.text("name")};
  metric.name = logged_name(metric.written);
  metric.maximize = section.has("goal") && section.choice("goal", {"minimize", "maximize"}) == 1;
  if (!section.has("goal") && !metric.name.ends_with("loss") && metric.name != "eval_perplexity") {
    notes.push_back(fmt::format("the metric has no goal, so the lowest {} wins", metric.written));
  }
  if (section.has("target")) metric.target = section.number("target");
  if (section.has("impute")) {
    metric.impute = static_cast<Impute>(section.choice("impute", {"worst", "best", "latest"}));
  }
  if (const std::string key = "impute_while_running"; section.has(key)) {
    const size_t way = section.choice(key, {"worst", "best", "latest", "false"});
    if (way < 3) metric.impute_while_running = static_cast<Impute>(way);
  }
  return metric;
}

Hyperband read_hyperband(const SweepSection& section, std::vector<std::string>& notes) {
  section.allow_only({"type", "min_iter", "max_iter", "s", "eta", "strict"});
  section.choice("type", {"hyperband"});
  Hyperband rule{.eta = section.number("eta", 3)};
  if (rule.eta <= 1) section.refuse("eta must be above 1");
  rule.strict = !section.has("strict") || section.choice("strict", {"false", "true"}) == 1;
  const bool from_above = section.has("max_iter");
  if (!from_above && !section.has("min_iter")) section.refuse("give min_iter, or max_iter and s");
  rule.bands = from_above ? bands_below(section.count("max_iter"), section.count("s"), rule.eta)
                          : bands_from(section.count("min_iter"), rule.eta);
  if (rule.bands.empty()) section.refuse("max_iter is below eta, which leaves no band");
  if (const char* unused = from_above ? "min_iter" : "s"; section.has(unused)) {
    notes.push_back(fmt::format("early_terminate.{} has no effect here: the bands come from {}",
                                unused, from_above ? "max_iter" : "min_iter"));
  }
  return rule;
}

}  // namespace

std::string_view name_of(SweepMethod method) { return method_names[static_cast<size_t>(method)]; }

SweepFile read_sweep_file(const std::string& path) {
  const Json document = read_typed_yaml(path);
  const SweepSection top(document, path);
  const std::vector<std::string> for_agents{"program", "command", "controller", "job", "image_uri"};
  std::vector<std::string> keys{"method",      "parameters", "metric",    "early_terminate",
                                "run_cap",     "name",       "project",   "entity",
                                "description", "kind",       "apiVersion"};
  keys.insert(keys.end(), for_agents.begin(), for_agents.end());
  top.allow_only(keys);

  const auto text = [&](const char* key) { return top.has(key) ? top.text(key) : ""; };
  SweepFile file{.path = path, .name = text("name"), .project = text("project")};
  file.method =
      static_cast<SweepMethod>(top.choice("method", {method_names.begin(), method_names.end()}));
  file.parameters = read_parameters(top.section("parameters"), file.method == SweepMethod::grid);
  if (top.has("metric")) file.metric = read_metric(top.section("metric"), file.notes);
  if (top.has("run_cap")) file.run_cap = top.count("run_cap");
  if (top.has("early_terminate")) {
    file.hyperband = read_hyperband(top.section("early_terminate"), file.notes);
  }

  if (top.has("entity")) file.notes.emplace_back("entity has no effect here: set WANDB_ENTITY");
  std::vector<std::string> unused = for_agents;
  std::erase_if(unused, [&](const std::string& key) { return !top.has(key); });
  if (!unused.empty()) {
    file.notes.push_back(
        "no effect here, as each trial is `lockstep train` with this command's "
        "flags: the sweep file's " +
        join(unused));
  }
  return file;
}

}  // namespace lockstep
