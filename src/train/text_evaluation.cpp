#include "lockstep/train/text_evaluation.hpp"

#include <algorithm>

#include "agreement.hpp"
#include "dealt_search.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/config/generate_options.hpp"
#include "lockstep/tasks/task_table.hpp"
#include "lockstep/tasks/text_pairs.hpp"
#include "lockstep/train/generation.hpp"
#include "lockstep/train/stopping.hpp"
#include "metric_command.hpp"

namespace lockstep {
namespace {

constexpr const char* generation_config_name = "generation_config.json";

NamedFile read_generation_config(fs::path path, std::vector<std::string>& notes) {
  if (fs::is_directory(path)) path /= generation_config_name;
  const Json config = read_json_object(path);
  for (const char* key : {"max_length", "max_new_tokens"}) {
    if (config.value(key, Json()).is_null()) continue;
    notes.push_back(fmt::format("{}: {} has no effect; --generation_max_length is the limit",
                                path.string(), key));
  }
  return {generation_config_name, read_standard_json(path)};
}

// Of every row, on every rank.
std::vector<Prompt> prompts_of(const TextPairs& pairs, const Model& model) {
  std::vector<Prompt> prompts;
  prompts.reserve(pairs.rows().size());
  for (const TextPair& row : pairs.rows()) {
    prompts.push_back({.id = std::ssize(prompts),
                       .tokens = {model.limits.decoder_start},
                       .source = row.source_ids});
  }
  return prompts;
}

void warn_of_long_references(const TextPairs& pairs, std::string_view split,
                             const SearchOptions& search, Log& log) {
  // The start token takes the place of a target's last, which is only its end.
  const int64_t count = std::ranges::count_if(pairs.rows(), [&](const TextPair& row) {
    return std::ssize(row.target_ids) > search.max_length;
  });
  if (count == 0) return;
  log.warn("--generation_max_length {} is too short for the targets of {} in the {} data",
           search.max_length, counted(count, "row"), split);
}

void require_best_metric(const Inputs& inputs, const Metrics& metrics) {
  if (inputs.best_metric.empty()) return;
  const std::string wanted = inputs.best_metric.substr(std::string_view("eval_").size());
  std::vector<std::string> names{"loss"};
  for (const Metric& metric : metrics) names.push_back(metric.name);
  if (std::ranges::count(names, wanted) > 0) return;
  throw InputError(
      "--metric_for_best_model {}: there is no such metric; with --metric_command, this evaluation "
      "gives {}",
      wanted, join(names));
}

// Writes the predictions, and scores them.
Metrics score_texts(const TextEvaluationOptions& options, const TextPairs& pairs,
                    std::span<const TextPrediction> predictions, const fs::path& file, Log& log) {
  pairs.write_json_lines(predictions, file);
  Metrics metrics = pairs.score(predictions);
  if (options.metric_command.empty()) return metrics;
  if (pairs.references() == std::ssize(predictions)) {
    add_command_metrics(options, file, metrics);
  } else {
    log.info("note: --metric_command is not run on {}, where references are missing",
             file.string());
  }
  return metrics;
}

std::vector<TextPrediction> predictions_of(const TextPairs& pairs,
                                           std::span<const Generated> results) {
  std::vector<TextPrediction> predictions;
  for (const Generated& result : results) {
    if (result.ending == Ending::not_finite) {
      throw RunError(
          "the text of row {} ended at logits that are not finite: the model has diverged, its "
          "weights are damaged, or it overflows in --fp16",
          predictions.size() + 1);
    }
    predictions.push_back(pairs.prediction_of(result.tokens, result.ending == Ending::length));
  }
  return predictions;
}

// A request to stop ends --metric_command, and a scheduler's signal may reach it too. The run must
// then save and stop, not fail; a failure that had another cause comes again when it goes on.
void score_on_root(const RunContext& context, const std::function<void()>& work) {
  try {
    context.worker.ranks.agree_on_root([&] {
      const Computing computing;
      work();
      return "";
    });
  } catch (const AgreedError&) {
    stop_if_asked(context);
    throw;
  }
}

void try_metric_command(const TrainOptions& options, const Inputs& inputs, Log& log) {
  const TextPairs& pairs = *(inputs.validation ? inputs.validation : inputs.test)->text_pairs();
  // It stays if the command fails, so that the failure can be repeated by hand.
  const fs::path file = fs::path(options.output.output_dir) / "trial_predictions.jsonl";
  const Metrics metrics =
      score_texts(options.text_evaluation, pairs, pairs.perfect_predictions(), file, log);
  fs::remove(file);
  require_best_metric(inputs, metrics);
}

}  // namespace

SearchOptions search_of_flags(const TextEvaluationOptions& text, std::vector<NamedFile> files,
                              std::vector<std::string>& notes) {
  if (!text.generation_config.empty()) {
    files.insert(files.begin(), read_generation_config(text.generation_config, notes));
  }
  SearchFlags flags{{"max_length", {std::to_string(text.max_length)}}};
  if (text.num_beams) flags["num_beams"] = {std::to_string(*text.num_beams)};
  return settle_search(flags, files, notes);
}

std::optional<SearchOptions> evaluation_search(const TrainOptions& options,
                                               const ModelInputs& inputs, Log& log) {
  const TextEvaluationOptions& text = options.text_evaluation;
  if (!text.predict_with_generate || !task_named(inputs.model.task).generates) return std::nullopt;
  std::vector<std::string> notes;
  SearchOptions search = search_of_flags(text, inputs.model_files, notes);
  search.seed = options.seed;
  // Every target ends with the tokenizer's token, whatever the model's files say.
  const std::optional<int32_t> eos = inputs.tokenizer.eos_id();
  if (eos && std::ranges::count(search.eos_token_ids, *eos) == 0)
    search.eos_token_ids.push_back(*eos);
  for (const std::string& note : notes) log.info("note: {}", note);
  return search;
}

DecoderSize evaluation_decoder_size(const SearchOptions& search, const Dataset& data,
                                    int64_t eval_batch) {
  std::vector<int64_t> lengths(data.size());
  for (int64_t id = 0; id < data.size(); ++id)
    lengths[id] = data.tokens(id) - data.target_tokens(id);
  std::vector<int64_t> longest(std::min(eval_batch, data.size()));
  std::ranges::partial_sort_copy(lengths, longest, std::greater());
  std::vector<Prompt> prompts;
  prompts.reserve(longest.size());
  for (const int64_t length : longest) {
    prompts.push_back({.tokens = {0}, .source = std::vector<int32_t>(length)});
  }
  return decoder_size_for(prompts, eval_batch, search, search.max_length);
}

void prepare_text_evaluation(const RunContext& context, const TrainOptions& options,
                             const Inputs& inputs) {
  const Communicator& ranks = context.worker.ranks;
  require_same(ranks, "the options of the search", inputs.search ? describe(*inputs.search) : "");
  if (!inputs.search) return;
  Log& log = context.log;
  log.info("search: {}", describe(*inputs.search));
  for (const auto& [split, data] :
       {std::pair{"validation", inputs.validation.get()}, {"test", inputs.test.get()}}) {
    if (data != nullptr) warn_of_long_references(*data->text_pairs(), split, *inputs.search, log);
  }
  try {
    score_on_root(context, [&] {
      if (!options.do_train || options.text_evaluation.metric_command.empty()) return;
      context.phase.name = "trying --metric_command";
      try_metric_command(options, inputs, log);
    });
  } catch (const Stopped& stop) {
    throw stopped("before training", stop.what(), options);
  }
}

Metrics evaluate_texts(const RunContext& context, const TrainOptions& options, const Inputs& inputs,
                       Executor& executor, const Dataset& data, const std::string& prefix) {
  context.phase.name = "generation";
  const Worker& worker = executor.worker();
  const TextPairs& pairs = *data.text_pairs();
  const Model& model = inputs.model;
  const std::vector<Prompt> prompts = deal_prompts(worker.replicas(), prompts_of(pairs, model));
  std::optional<ModelDecoder> decoder;
  worker.ranks.agree([&] {
    decoder.emplace(model, executor, worker, options.parallel.dtype,
                    decoder_size_for(prompts, options.batches.per_device_eval_batch_size,
                                     *inputs.search, model.limits.positions));
  });
  const std::vector<Generated> results =
      search_and_merge(executor, *decoder, prompts,
                       {.options = *inputs.search,
                        .capacity = model.limits.positions,
                        .before_step = [&] { stop_if_asked(context); }},
                       context.log);

  context.phase.name = "scoring the generated texts";
  Metrics metrics;
  score_on_root(context, [&] {
    const std::vector<TextPrediction> predictions = predictions_of(pairs, results);
    const fs::path folder = options.output.output_dir;
    if (&data == inputs.test.get()) {
      write_plain_predictions(predictions, folder / "generated_predictions.txt");
    }
    metrics = score_texts(options.text_evaluation, pairs, predictions,
                          folder / (prefix + "_predictions.jsonl"), context.log);
    if (&data == inputs.validation.get()) require_best_metric(inputs, metrics);
  });
  return metrics;
}

}  // namespace lockstep
