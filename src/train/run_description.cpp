#include "run_description.hpp"

#include "lockstep/base/environment.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// A shorter one is no real secret, and would be found inside ordinary words.
constexpr size_t shortest_secret = 8;

JsonValues model_config_of(const Inputs& inputs) {
  JsonValues values{{"model/num_parameters", std::to_string(inputs.model.parameter_count())}};
  const Json config = parse_json(inputs.model_files.front().contents, "the model's config");
  for (const auto& [name, value] : config.items()) values[name] = value.dump();
  return values;
}

}  // namespace

std::string without_secrets(std::string text, const TrainOptions& options) {
  for (const std::string& secret : {options.hub.token.reveal(), environment_text("HF_TOKEN"),
                                    environment_text("WANDB_API_KEY")}) {
    if (secret.size() < shortest_secret) continue;
    for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at)) {
      text.replace(at, secret.size(), "...");
    }
  }
  return text;
}

RunDescription describe_run(const RunContext& context, const TrainOptions& options,
                            const Inputs& inputs, std::string id) {
  RunDescription run{.id = std::move(id),
                     .name = without_secrets(options.output.run_name, options),
                     .folder = fs::canonical(options.output.output_dir),
                     .host = host_name(),
                     .settings = options.report.parameters,
                     .model_config = model_config_of(inputs),
                     .best_metric = inputs.best_metric,
                     .greater_is_better = options.best.greater_is_better};
  run.settings.insert(options.report.flags.begin(), options.report.flags.end());
  for (auto& [name, value] : run.settings) value = without_secrets(value, options);

  run.facts = {{"model", fmt::format("{}, {} parameters", inputs.model.architecture,
                                     format_count(inputs.model.parameter_count()))},
               {"task", inputs.model.task}};
  if (inputs.train) run.facts.emplace_back("training data", inputs.train->describe());
  if (inputs.validation) run.facts.emplace_back("validation data", inputs.validation->describe());
  if (inputs.test) run.facts.emplace_back("test data", inputs.test->describe());
  run.facts.emplace_back("ranks", context.hardware);
  run.facts.emplace_back("output folder", run.folder.string());
  run.facts.emplace_back("run id", run.id);
  return run;
}

}  // namespace lockstep
