#include "lockstep/train/inputs.hpp"

#include <algorithm>

#include "agreement.hpp"
#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/text_file.hpp"
#include "lockstep/tasks/images.hpp"
#include "lockstep/tasks/task_table.hpp"
#include "lockstep/tasks/text_pairs.hpp"
#include "lockstep/tasks/token_cache.hpp"
#include "lockstep/train/text_evaluation.hpp"
#include "rank_crew.hpp"
#include "translator_inputs.hpp"

namespace lockstep {
namespace {

TaskOptions resolve_task(const TrainOptions& run, const Model& model) {
  TaskOptions options = run.task;
  options.task = model.task;
  if (options.hold_out_validation && !task_named(model.task).holds_out_validation) {
    throw InputError("evaluation needs --validation_file{}",
                     run.dataset.name.empty() ? "" : " or --validation_split_name");
  }
  return options;
}

void check_label_smoothing(const Model& model) {
  const bool is_regression = model.limits.classes.size() == 1;
  if (task_named(model.task).smooths_labels && !is_regression) return;
  throw InputError(
      "--label_smoothing_factor is for a loss over a vocabulary or classes, which {} does not have",
      is_regression ? "regression" : model.task);
}

std::string resolve_best_metric(const TrainOptions& options, const Inputs& inputs) {
  const std::string& wanted = options.best.metric;
  std::vector<std::string> names = inputs.validation->metric_names();
  if (inputs.search) {
    // The command's own names are checked when it is first run.
    if (!options.text_evaluation.metric_command.empty()) return "eval_" + wanted;
    names = TextPairs::metric_names();
  } else if (inputs.validation->text_pairs() != nullptr) {
    if (wanted != "loss") {
      throw InputError(
          "--metric_for_best_model {}: only the loss is computed; add --predict_with_generate for "
          "{}",
          wanted, join(TextPairs::metric_names()));
    }
  } else if (names.empty()) {
    throw InputError("{}: it has no answers, so it cannot choose the best model",
                     options.task.validation_file);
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

// A model must be prompted with the template that it was taught with.
void keep_chat_template(std::vector<NamedFile>& files, const TaskOptions& task) {
  if (task.causal_lm.chat_template.empty() || !task_named(task.task).chats) return;
  const std::string name = "chat_template.jinja";
  std::erase_if(files, [&](const NamedFile& file) { return file.name == name; });
  files.push_back({name, read_text_file(task.causal_lm.chat_template)});
}

void settle_token_cache(TokenCacheOptions& cache, const HubOptions& hub, const Inputs& inputs,
                        Crew& crew, Log& log) {
  if (cache.folder.empty()) cache.folder = token_cache_folder(hub.cache_dir);
  cache.crew = &crew;
  if (!inputs.image_processor) return;
  if (cache.overwrite) log.info("note: --overwrite_cache has no effect: images are not cached");
  if (cache.threads > 0) {
    log.info("note: --preprocessing_num_workers has no effect: images are not tokenized");
  }
}

void check_prediction(const Inputs& inputs, const std::string& file, Log& log) {
  const TextPairs* const pairs = inputs.test->text_pairs();
  if (pairs == nullptr || inputs.search) return;
  if (pairs->references() == 0) {
    throw InputError("{}: it has no targets, so --do_predict needs --predict_with_generate", file);
  }
  log.warn("without --predict_with_generate, --do_predict gives a loss and writes no predictions");
}

Inputs load_corpus_inputs(const RunContext& context, const TrainOptions& options) {
  Inputs inputs = load_translation_inputs(context, options);
  if (inputs.validation && !options.best.metric.empty()) {
    context.worker.ranks.agree([&] { inputs.best_metric = resolve_best_metric(options, inputs); });
  }
  require_same_inputs(context.worker.ranks, inputs);
  return inputs;
}

}  // namespace

Inputs load_inputs(const RunContext& context, const TrainOptions& options) {
  if (options.opennmt) return load_corpus_inputs(context, options);
  Inputs inputs{load_model_inputs(context, options)};
  context.phase.name = "reading the data";
  agree_as_crew(context.worker.ranks, [&](Crew& crew) {
    fault_point("data");
    const Computing computing;
    TaskOptions task = resolve_task(options, inputs.model);
    settle_token_cache(task.token_cache, options.hub, inputs, crew, context.log);
    if (options.do_train) keep_chat_template(inputs.model_files, task);
    if (options.label_smoothing > 0) check_label_smoothing(inputs.model);
    inputs.search = evaluation_search(options, inputs, context.log);
    const auto load = [&](Split split) {
      if (inputs.image_processor) {
        return load_images(split, task, *inputs.image_processor, inputs.model.limits, context.log);
      }
      return load_dataset(split, task, inputs.tokenizer, inputs.model.limits, context.log);
    };
    if (options.do_eval) inputs.validation = load(Split::validation);
    if (options.do_eval && !options.best.metric.empty()) {
      inputs.best_metric = resolve_best_metric(options, inputs);
    }
    if (options.do_predict) {
      inputs.test = load(Split::test);
      check_prediction(inputs, task.test_file, context.log);
    }
    if (options.do_train) inputs.train = load(Split::train);
  });
  require_same_inputs(context.worker.ranks, inputs);
  return inputs;
}

}  // namespace lockstep
