#include "translator_inputs.hpp"

#include <algorithm>

#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/models/weights.hpp"
#include "lockstep/optim/optimizer.hpp"
#include "lockstep/tasks/corpus.hpp"
#include "lockstep/tasks/opennmt_checkpoint.hpp"
#include "lockstep/tasks/word_vectors.hpp"
#include "lockstep/train/run_state.hpp"
#include "lockstep/train/seeds.hpp"

namespace lockstep {
namespace {

struct TranslatorDesign {
  ModelConfig config;
  TranslatorInputs parts;
};

ModelConfig config_with_words(TranslatorConfig model, const Vocabularies& words) {
  if (model.share_embeddings && words.source.words() != words.target.words()) {
    throw InputError("-share_embeddings needs one vocabulary for both sides; give -share_vocab");
  }
  model.source_vocabulary = words.source.size();
  model.target_vocabulary = words.target.size();
  model.padding_id = words.target.padding();
  model.start_id = words.target.start();
  model.end_id = words.target.end();
  return model_config_of(model);
}

TranslatorDesign read_saved(const fs::path& path) {
  if (!fs::is_directory(path)) {
    OpenNmtCheckpoint file = read_opennmt_checkpoint(path);
    return {config_with_words(translator_of_flags(file.options, path), file.vocabularies),
            {.vocabularies = file.vocabularies,
             .weights = std::move(file.weights),
             .first_step = file.step}};
  }
  if (!is_there(path / source_vocabulary_name)) {
    throw InputError(
        "{}: it has no {}, so it holds no finished translator; name a checkpoint-N folder",
        path.string(), source_vocabulary_name);
  }
  TranslatorDesign saved{ModelConfig(path), {Vocabularies::load(path)}};
  const TranslatorConfig model = read_translator(saved.config);
  const Vocabularies& words = saved.parts.vocabularies;
  if (model.source_vocabulary != words.source.size() ||
      model.target_vocabulary != words.target.size()) {
    throw InputError("{}: its vocabularies have {} and {} words, but config.json says {} and {}",
                     path.string(), words.source.size(), words.target.size(),
                     model.source_vocabulary, model.target_vocabulary);
  }
  if (is_there(path / engine_state_file_name)) saved.parts.first_step = read_run_state(path).step;
  return saved;
}

// A table of word vectors is a group of its own.
void freeze_layers_of(const std::string& side, const Model& model, TuningOptions& tuning) {
  for (const auto& group : model.groups) {
    if (group->name != side) continue;
    for (const Slot& slot : group->slots) tuning.freeze.push_back(slot.name);
  }
}

ModelInputs build_inputs(TranslatorDesign design, const TrainOptions& options) {
  const ModelConfig& config = design.config;
  ModelInputs inputs{.model = build_model(config),
                     .origins = {.base = options.model.model_name_or_path},
                     .tuning = options.tuning};
  if (options.opennmt) {
    for (const std::string& side : options.opennmt->frozen_sides) {
      freeze_layers_of(side, inputs.model, inputs.tuning);
    }
  }
  tune(inputs.model, inputs.tuning);
  if (const auto& weights = design.parts.weights) {
    const WeightMatch match = match_weights(inputs.model, *weights, false);
    if (!match.fresh.empty()) {
      throw InputError("{}: it lacks {}", weights->origin(), join(match.fresh, 4));
    }
  }
  inputs.model_files = {{"config.json", config.saved_as(inputs.model.architecture)}};
  for (auto& [name, contents] : design.parts.vocabularies.files()) {
    inputs.model_files.push_back({name, std::move(contents)});
  }
  inputs.config_in_save_dtype =
      config.saved_as(inputs.model.architecture, options.output.save_dtype);
  inputs.translator = std::make_shared<TranslatorInputs>(std::move(design.parts));
  return inputs;
}

// For OpenNMT, -save_model is the start of a file's name, so it may be a folder of the user's own.
void check_nothing_is_replaced(const fs::path& folder, std::span<const NamedFile> files) {
  if (is_there(folder) && !fs::is_directory(folder)) {
    throw InputError("-save_model {}: it is a file, and the run needs that name for its folder",
                     folder.string());
  }
  if (is_there(folder / trainer_state_file_name) || !list_checkpoints(folder).empty()) return;
  for (const NamedFile& file : files) {
    if (!is_there(folder / file.name) || read_file(folder / file.name) == file.contents) continue;
    throw InputError("-save_model {0}: the model would replace {1} there; choose {0}/model",
                     folder.string(), file.name);
  }
}

void explain_start(const TrainOptions& options, const TranslatorInputs& saved, Log& log) {
  const OpenNmtOptions& opennmt = *options.opennmt;
  if (!options.do_train || options.model.model_name_or_path.empty() || !opennmt.keeps_step) return;
  const int64_t last = options.batches.max_steps;
  if (last > 0 && saved.first_step >= last) {
    throw InputError(
        "-train_from {}: it is at step {}, and -train_steps is {}; raise that, or count from 0 "
        "with -reset_optim all",
        opennmt.train_from, saved.first_step, last);
  }
  log.info("-train_from: going on after step {}{}", saved.first_step,
           Optimizer(options.optimizer).state_names().empty()
               ? ""
               : "; the optimizer's state starts afresh");
}

const Slot& slot_named(const Model& model, std::string_view name) {
  const auto tied = model.tied_names.find(std::string(name));
  for (const auto& group : model.groups) {
    const auto slot = std::ranges::find(
        group->slots, tied == model.tied_names.end() ? name : tied->second, &Slot::name);
    if (slot != group->slots.end()) return *slot;
  }
  throw std::logic_error("a translator has no table of words");
}

}  // namespace

std::optional<ModelInputs> load_saved_translator(const RunContext& context,
                                                 const TrainOptions& options) {
  const fs::path path = options.model.model_name_or_path;
  const std::string found = context.worker.ranks.agree_on_root([&] {
    const bool is_opennmts = path.extension() == ".pt" && !fs::is_directory(path);
    return is_opennmts || (!path.empty() && is_there(path / source_vocabulary_name)) ? "yes" : "";
  });
  std::optional<ModelInputs> inputs;
  if (found.empty()) return inputs;
  context.worker.ranks.agree([&] {
    if (options.do_train || options.do_eval || options.do_predict) {
      throw InputError("{0}: a translator takes OpenNMT's flags; give -train_from {0}",
                       path.string());
    }
    inputs = build_inputs(read_saved(path), options);
  });
  return inputs;
}

Inputs load_translation_inputs(const RunContext& context, const TrainOptions& options) {
  const OpenNmtOptions& opennmt = *options.opennmt;
  const std::string& resumed = options.output.resume_from_checkpoint;
  context.phase.name = "reading the data";
  std::optional<Inputs> inputs;
  context.worker.ranks.agree([&] {
    std::optional<TranslatorDesign> design;
    std::optional<Vocabularies> known;
    if (!opennmt.train_from.empty()) {
      design = read_saved(resumed.empty() ? opennmt.train_from : resumed);
      if (!opennmt.keeps_step) design->parts.first_step = 0;
      explain_start(options, design->parts, context.log);
      known = design->parts.vocabularies;
    }
    Corpus corpus = load_corpus(opennmt.corpus, known, context.log);
    if (!design) design = {config_with_words(opennmt.model, corpus.vocabularies), {.is_new = true}};
    design->parts.vocabularies = corpus.vocabularies;
    inputs.emplace(Inputs{build_inputs(std::move(*design), options)});
    if (options.do_train) inputs->train = std::move(corpus.train);
    if (options.do_eval) inputs->validation = std::move(corpus.validation);
    if (options.do_eval && !inputs->validation) throw InputError("there is no validation data");
    if (options.do_train && context.worker.ranks.is_root() &&
        !options.output.overwrite_output_dir) {
      check_nothing_is_replaced(options.output.output_dir, inputs->model_files);
    }
  });
  return std::move(inputs).value();
}

std::shared_ptr<const WeightSource> given_weights(const TrainOptions& options,
                                                  const ModelInputs& inputs, Log& log) {
  const TranslatorInputs& translator = *inputs.translator;
  if (!translator.is_new) return translator.weights;
  const OpenNmtOptions& opennmt = *options.opennmt;
  return starting_tables(opennmt.corpus, translator.vocabularies,
                         {.source = slot_named(inputs.model, source_table_name),
                          .target = slot_named(inputs.model, target_table_name),
                          .source_is_frozen = opennmt.model.freeze_source_vectors,
                          .target_is_frozen = opennmt.model.freeze_target_vectors},
                         weight_key(options), log);
}

std::string describe_sides(const Model& model) {
  int64_t encoder = 0;
  for (const auto& group : model.groups) {
    for (const Slot& slot : group->slots) {
      if (slot.name.starts_with("encoder.")) encoder += slot.range.size();
    }
  }
  return fmt::format("  encoder: {}, decoder: {}", format_count(encoder),
                     format_count(model.parameter_count() - encoder));
}

}  // namespace lockstep
