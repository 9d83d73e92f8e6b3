#include "agent_spelling.hpp"

#include <array>
#include <cstdlib>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/config/typed_yaml.hpp"

namespace lockstep {
namespace {

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string bare_word(const Json& value) {
  return value.is_string() ? value.get<std::string>() : json_text(value);
}

}  // namespace

std::string option_meant_by(const std::string& name) {
  constexpr auto common_names = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"lr", "learning_rate"},
      {"learn_rate", "learning_rate"},
      {"epochs", "num_train_epochs"},
      {"num_epochs", "num_train_epochs"},
      {"n_epochs", "num_train_epochs"},
      {"batch_size", "per_device_train_batch_size"},
      {"wd", "weight_decay"},
      {"optimizer", "optim"},
      {"scheduler", "lr_scheduler_type"},
  });
  for (const auto& [common, option] : common_names) {
    if (name == common) return std::string(option);
  }
  return name;
}

void respell_python_value(const Option& option, Setting& setting) {
  if (setting.words.size() != 1) return;
  const std::string text = setting.words.front();
  const bool is_list = option.form == Form::list && text.starts_with('[');
  const bool is_json = option.value_name == "JSON" && text.starts_with("{'");
  const bool is_pairs =
      (option.name == "config_overrides" || option.name == "optim_args") && text.starts_with('{');
  if (!is_list && !is_json && !is_pairs) return;
  const std::optional<Json> value = parse_python_literal(text);
  if (!value || value->is_array() != is_list) return;
  if (is_list) {
    setting.words.clear();
    for (const Json& item : *value) setting.words.push_back(bare_word(item));
    setting.is_list = true;
  } else if (is_json) {
    setting.words = {json_text(*value)};
  } else {
    std::string pairs;
    for (const auto& member : value->items()) {
      pairs += (pairs.empty() ? "" : ",") + member.key() + "=" + bare_word(member.value());
    }
    setting.words = {pairs};
  }
}

void settle_agent(TrainOptions& options) {
  constexpr std::string_view placeholder = "$WANDB_RUN_ID";
  const char* const run_id = std::getenv("WANDB_RUN_ID");
  std::string& folder = options.output.output_dir;
  if (const size_t at = folder.find(placeholder); at != std::string::npos) {
    if (run_id == nullptr) throw InputError("--output_dir {}: WANDB_RUN_ID is not set", folder);
    folder.replace(at, placeholder.size(), run_id);
  } else if (run_id != nullptr && std::getenv("WANDB_SWEEP_PARAM_PATH") != nullptr &&
             folder.find(run_id) == std::string::npos) {
    options.notes.push_back(
        fmt::format("each run of `wandb agent` needs a folder of its own: --output_dir {}/{}",
                    folder, placeholder));
  }
}

}  // namespace lockstep
