#include "lockstep/train/model_inputs.hpp"

#include "head_choice.hpp"
#include "image_inputs.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/data/weight_files.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/models/weights.hpp"
#include "model_names.hpp"
#include "translator_inputs.hpp"

namespace lockstep {
namespace {

constexpr std::string_view generation_config_name = "generation_config.json";

// Whether the weights hold a head of their own that the config does not own up to. Weights are
// fetched for this only if transformers 5 wrote the config, since earlier ones tell the truth.
bool hides_a_head(const RunContext& context, const ModelConfig& config, const std::string& weights,
                  const HubOptions& hub) {
  if (weights.empty() || !weights_decide_tying(config)) return false;
  if (!fs::exists(weights) && !config.has("scale_decoder_outputs")) return false;
  const fs::path folder = locate_model(weights, ModelFiles::weights, hub, context.log);
  return has_weight_files(folder) && stores_own_head(*open_weight_files(folder));
}

}  // namespace

fs::path locate_on_root(const RunContext& context, const std::string& name, ModelFiles wanted,
                        const HubOptions& options) {
  return context.worker.ranks.agree_on_root(
      [&] { return locate_model(name, wanted, options, context.log).string(); });
}

ModelInputs load_model_inputs(const RunContext& context, const TrainOptions& options) {
  if (auto translator = load_saved_translator(context, options)) return std::move(*translator);
  const Communicator& ranks = context.worker.ranks;
  const ModelNames names = resolve_names(context, options);
  const fs::path config_path =
      locate_on_root(context, names.config, ModelFiles::config, options.hub);
  const bool of_images = agree_on_kind_of_data(context, options, config_path);
  const fs::path preparer_path =
      of_images
          ? locate_on_root(context, names.image_processor, ModelFiles::image_processor, options.hub)
          : locate_on_root(context, names.tokenizer, ModelFiles::tokenizer, options.hub);
  const HeadChoice choice = choose_head(context, options, config_path);
  // An adapter must find its base from any working folder.
  const std::string base = ranks.agree_on_root([&] {
    const std::string& name = names.weights.base;
    return fs::exists(name) ? fs::canonical(name).string() : name;
  });

  const std::string head = ranks.agree_on_root([&] {
    const ModelConfig config(config_path, options.model.config_overrides);
    return hides_a_head(context, config, base, options.hub) ? "apart" : "";
  });

  std::optional<ModelInputs> inputs;
  ranks.agree([&] {
    const ModelConfig written(config_path, options.model.config_overrides);
    const ModelConfig config = choice.applied_to(head.empty() ? written : untied(written));
    Model model = build_model(config, choice.task);
    tune(model, names.tuning);
    Tokenizer tokenizer = of_images ? Tokenizer() : Tokenizer::load(preparer_path);

    const bool adapts = names.tuning.lora_r > 0;
    std::vector<NamedFile> files{{std::string(adapts ? base_config_name : "config.json"),
                                  config.saved_as(model.architecture)}};
    if (adapts) {
      files.push_back(
          {std::string(adapter_config_name), adapter_config_text(model, {base, names.tuning})});
    }
    std::vector<fs::path> copied = of_images ? std::vector<fs::path>() : tokenizer.files();
    const fs::path folder = fs::is_directory(config_path) ? config_path : config_path.parent_path();
    if (model.cache.layers > 0 && fs::exists(folder / generation_config_name)) {
      copied.push_back(folder / generation_config_name);
    }
    for (const fs::path& file : copied) files.push_back({file.filename(), read_model_file(file)});
    std::string narrow_config =
        config.saved_as(model.architecture, adapts ? DType::f32 : options.output.save_dtype);
    inputs.emplace(ModelInputs{std::move(model), std::move(tokenizer), std::move(files),
                               std::move(narrow_config), names.weights, names.tuning});
    if (of_images) add_image_processor(*inputs, preparer_path);
  });
  if (names.tuning.lora_r > 0 && base.empty()) {
    context.log.warn("the base model is random and is not saved, so the adapter cannot be used");
  }
  return std::move(inputs).value();
}

}  // namespace lockstep
