#include "lockstep/train/inputs.hpp"

#include <algorithm>

#include "agreement.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {
namespace {

std::string first_given(const std::string& preferred, const std::string& fallback) {
  return preferred.empty() ? fallback : preferred;
}

std::string resolve_best_metric(const std::string& wanted, const Dataset& validation,
                                const std::string& file) {
  std::vector<std::string> names = validation.metric_names();
  if (names.empty()) {
    throw InputError("{}: it has no answers, so it cannot choose the best model", file);
  }
  names.emplace_back("loss");
  // SQuAD v1 and v2 have different names for exact match.
  const std::string alias = wanted == "exact" ? "exact_match" : "exact";
  const bool has_alias = wanted == "exact" || wanted == "exact_match";
  for (const std::string& name : names) {
    if (name == wanted || (has_alias && name == alias)) return "eval_" + name;
  }
  throw InputError("--metric_for_best_model {}: there is no such metric; this evaluation gives {}",
                   wanted, join(names));
}

}  // namespace

fs::path locate_on_root(const RunContext& context, const std::string& name, ModelFiles wanted,
                        const HubOptions& options) {
  return context.worker.ranks.agree_on_root(
      [&] { return locate_model(name, wanted, options, context.log).string(); });
}

Inputs load_inputs(const RunContext& context, const TrainOptions& options) {
  const ModelOptions& names = options.model;
  const fs::path config_path =
      locate_on_root(context, first_given(names.config_name, names.model_name_or_path),
                     ModelFiles::config, options.hub);
  const fs::path tokenizer_path = locate_on_root(
      context,
      first_given(names.tokenizer_name, first_given(names.model_name_or_path, names.config_name)),
      ModelFiles::tokenizer, options.hub);

  context.phase.name = "reading the data";
  Inputs inputs;
  context.worker.ranks.agree([&] {
    const ModelConfig config(config_path, names.config_overrides);
    inputs.model = build_model(config);
    const Tokenizer tokenizer = Tokenizer::load(tokenizer_path);
    inputs.model_files.push_back({"config.json", config.saved_as(inputs.model.architecture)});
    for (const fs::path& file : tokenizer.files()) {
      inputs.model_files.push_back({file.filename(), read_file(file)});
    }

    const auto load = [&](Split split) {
      return load_dataset(split, options.task, tokenizer, inputs.model.limits, context.log);
    };
    if (options.do_eval) inputs.validation = load(Split::validation);
    if (options.do_eval && !options.best.metric.empty()) {
      inputs.best_metric = resolve_best_metric(options.best.metric, *inputs.validation,
                                               options.task.validation_file);
    }
    if (options.do_predict) inputs.test = load(Split::test);
    if (options.do_train) inputs.train = load(Split::train);
  });
  require_same_inputs(context.worker.ranks, inputs);
  return inputs;
}

}  // namespace lockstep
