#include "lockstep/train/generation.hpp"

#include <algorithm>

#include "agreement.hpp"
#include "dealt_search.hpp"
#include "generated_text.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/parallel/model_decoder.hpp"
#include "lockstep/train/state_files.hpp"
#include "translation.hpp"

namespace lockstep {
namespace {

// Collective.
std::vector<Prompt> share_prompts(const Communicator& ranks,
                                  std::span<const PromptRow> roots_rows) {
  const Json all = Json::parse(ranks.agree_on_root([&] {
    Json tokens = Json::array();
    for (const PromptRow& row : roots_rows) tokens.push_back(Json::array({row.tokens, row.source}));
    return tokens.dump();
  }));
  std::vector<Prompt> prompts;
  for (const Json& row : all) prompts.push_back({std::ssize(prompts), row[0], row[1]});
  return prompts;
}

class Generation {
 public:
  Generation(const RunContext& context, const GenerateOptions& options)
      : context_(context),
        ranks_(context.worker.ranks),
        options_(options),
        inputs_(load_model_inputs(context, options.run)) {}

  void run() {
    context_.phase.name = "reading the prompts";
    ranks_.agree([&] { settle(); });
    require_same(ranks_, "the model's config", inputs_.model_files.front().contents);
    require_same(ranks_, "the options of the search", describe(search_));
    std::vector<PromptRow> rows;
    ranks_.agree([&] {
      const Computing computing;
      if (!ranks_.is_root()) return;
      rows = inputs_.translator ? translation_.emplace(options_, inputs_).rows()
                                : read_prompts(options_.prompts, inputs_, search_, context_.log);
    });
    const std::vector<Prompt> prompts =
        deal_prompts(context_.worker.replicas(), share_prompts(ranks_, rows));

    context_.phase.name = "loading the model";
    ranks_.agree([&] { allocate(prompts); });
    load_initial_weights(context_, options_.run, inputs_, *state_);

    context_.phase.name = "generation";
    const Stopwatch clock;
    const std::vector<Generated> results = search_and_merge(
        *executor_, *decoder_, prompts,
        {.options = search_, .capacity = inputs_.model.limits.positions}, context_.log);
    ranks_.agree([&] {
      if (!ranks_.is_root()) return;
      const Computing computing;
      int64_t tokens = 0;
      for (const Generated& result : results) tokens += std::ssize(result.tokens);
      context_.log.info("generated {} for {} in {:.1f} s", counted(tokens, "token"),
                        counted(std::ssize(rows), "prompt"), clock.seconds());
      if (translation_) return translation_->write(results, context_.log);
      write_generated(options_.output_file, rows, results, inputs_.tokenizer, context_.log);
    });
  }

 private:
  void settle() {
    const Model& model = inputs_.model;
    if (model.cache.layers == 0) {
      throw InputError(
          "{}: a {} cannot generate text; that takes a causal or an encoder-decoder model",
          options_.run.model.model_name_or_path, model.architecture);
    }
    if (options_.translation && !inputs_.translator) {
      throw InputError("{}: a {} takes the flags of 'lockstep generate --help', and not OpenNMT's",
                       options_.run.model.model_name_or_path, model.architecture);
    }
    std::vector<std::string> notes = options_.run.notes;
    search_ = inputs_.translator ? translation_search(options_, inputs_, notes)
                                 : settle_search(options_.search, inputs_.model_files, notes);
    Log& log = context_.log;
    log.info("ranks: {}", context_.hardware);
    log.info("model: {}, {} parameters in {}", model.architecture,
             format_count(model.parameter_count()), name_of(options_.run.parallel.dtype));
    log.info("search: {}", describe(search_));
    for (const std::string& note : notes) log.info("note: {}", note);
    if (inputs_.translator) return;

    // Training ends each answer with the tokenizer's token, whatever the model's files say.
    const std::optional<int32_t> eos = inputs_.tokenizer.eos_id();
    if (eos && std::ranges::count(search_.eos_token_ids, *eos) == 0 &&
        !options_.search.contains("eos_token_id")) {
      log.warn("the tokenizer's {} does not end a text; --eos_token_id {} would make it",
               inputs_.tokenizer.token(*eos), *eos);
    }
  }

  void allocate(std::span<const Prompt> prompts) {
    Model& model = inputs_.model;
    const Worker& worker = context_.worker;
    const DType dtype = options_.run.parallel.dtype;
    const DecoderSize size =
        decoder_size_for(prompts, options_.batch_size, search_, model.limits.positions);
    state_ = std::make_unique<ModelState>(model, worker, options_.run.parallel, std::nullopt);
    const Capacity capacity = decoding_capacity(model, dtype, size);
    context_.log.info(
        "memory on rank 0: {} of weights, {} of keys and values, and up to {} of activations",
        format_bytes(state_->bytes()), format_bytes(cache_bytes(model, dtype, size)),
        format_bytes(capacity.pass.bytes()));
    executor_ = std::make_unique<Executor>(model, *state_, worker, capacity);
    decoder_ = std::make_unique<ModelDecoder>(model, *executor_, worker, dtype, size);
  }

  const RunContext& context_;
  const Communicator& ranks_;
  const GenerateOptions& options_;
  ModelInputs inputs_;
  SearchOptions search_;
  std::optional<Translation> translation_;  // On the root.
  std::unique_ptr<ModelState> state_;
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<ModelDecoder> decoder_;
};

}  // namespace

DecoderSize decoder_size_for(std::span<const Prompt> longest_first, int64_t batch_size,
                             const SearchOptions& search, int64_t positions) {
  DecoderSize size;
  for (const Prompt& prompt :
       longest_first.first(std::min(batch_size, std::ssize(longest_first)))) {
    const int64_t length = std::ssize(prompt.tokens);
    size.prompt_lengths.push_back(length);
    if (!prompt.source.empty()) size.source_lengths.push_back(std::ssize(prompt.source));
    size.slots += static_cast<int>(search.num_beams);
    size.capacity = std::max(size.capacity, std::min(search.longest(length) - 1, positions));
  }
  return size;
}

void run_generation(const RunContext& context, const GenerateOptions& options) {
  context.worker.ranks.agree([&] {
    if (context.worker.ranks.is_root()) check_output_file(options);
  });
  Generation(context, options).run();
}

}  // namespace lockstep
