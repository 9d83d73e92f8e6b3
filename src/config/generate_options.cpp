// The flags of `generate`, which are written as those of `train` are.
#include "lockstep/config/generate_options.hpp"

#include <algorithm>

#include "command_line.hpp"
#include "documents.hpp"
#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "opennmt_flags.hpp"
#include "search_table.hpp"

namespace lockstep {
namespace {

// Any text will do: "None", and one that begins with a curly quote.
void add_free_text(OptionTable& table, const char* name, std::optional<std::string>& target,
                   const char* help) {
  table
      .custom(name, "TEXT", "", help,
              [&target](const Setting& setting) {
                target = setting.is_list ? setting.text() : setting.words.front();
              })
      .takes_none = false;
}

void add_prompts(OptionTable& table, GenerateOptions& options) {
  table.section("Prompts and results");
  PromptOptions& prompts = options.prompts;
  add_free_text(
      table, "prompt", prompts.prompt,
      "The text to continue, or T5's source. Write --prompt=TEXT if it begins with a hyphen.");
  table.path("input_file", prompts.input_file,
             "A prompt a line, or JSON Lines with prompt, messages or instruction.");
  table.add("chat", prompts.chat, "Put a text prompt in the chat template, as the user's message.");
  add_free_text(table, "system", prompts.system, "A system message. It implies --chat.");
  table.path("chat_template", prompts.chat_template,
             "A file with a Jinja template, in place of the tokenizer's own. It implies --chat.");
  add_free_text(table, "source_prefix", prompts.source_prefix,
                "For T5: put before each prompt, with no space added.");
  table.add("max_source_length", prompts.max_source_length, {.least = 2, .most = 1 << 24},
            "For T5: cut each prompt to N tokens, as training does.");
  table.path("output_file", options.output_file,
             "Write JSON Lines here; - is standard output. Without it, only the text is printed.");
}

struct GenerateTable {
  GenerateTable() {
    TrainOptions& run = draft.options;
    table.section("Model");
    table.path("model_name_or_path", run.model.model_name_or_path,
               "MODEL: a checkpoint, an output folder, an adapter, or a name on the Hub.");
    table.path("tokenizer_name", run.model.tokenizer_name, "Take the tokenizer from here.");
    add_hub_options(table, run.hub);
    add_prompts(table, options);

    table.section("Ranks and devices");
    table.add("batch_size", options.batch_size, batch_bounds, "Prompts on each rank at a time.");
    table
        .add("zero_stage", run.parallel.zero_stage, stage_bounds,
             "3 shards the weights over the ranks, and gathers them for every token.")
        .value_name = "0|3";
    add_device_options(table, draft);
    add_precision_options(table, draft);

    first_of_search = std::ssize(table.options());
    add_search_options(table, unused_search);
    // None must be kept, since it overrides the model's own value.
    for (Option& option : table.options_from(first_of_search)) option.takes_none = false;
    table.next_edition({"stall_timeout"});
  }

  GenerateOptions options;
  Draft draft;
  SearchOptions unused_search;  // The search is settled once the model's files are known.
  OptionTable table;
  int64_t first_of_search = 0;
};

std::vector<std::string> with_model_flag(std::vector<std::string> arguments) {
  if (!arguments.empty() && !arguments[0].starts_with('-') && !is_flag_file(arguments[0])) {
    arguments[0].insert(0, "--model_name_or_path=");
  }
  return arguments;
}

void settle_prompts(PromptOptions& prompts, const Draft& draft,
                    const std::vector<std::string>& arguments) {
  if (prompts.prompt.has_value() == !prompts.input_file.empty()) {
    throw InputError("give either --prompt or --input_file");
  }
  const auto is_prompt = [](const std::string& word) {
    return word == "--prompt" || word.starts_with("--prompt=");
  };
  if (std::ranges::count_if(arguments, is_prompt) > 1) {
    throw InputError("--prompt is given twice; put several prompts in an --input_file");
  }
  if (!prompts.system && prompts.chat_template.empty()) return;
  if (draft.find("chat") != nullptr && !prompts.chat) {
    throw InputError("--system and --chat_template need --chat");
  }
  prompts.chat = true;
}

}  // namespace

GenerateOptions parse_generate_options(const std::vector<std::string>& arguments) {
  GenerateTable bound;
  auto& [options, draft, search, table, first_of_search] = bound;
  std::vector<std::string>& notes = draft.options.notes;
  const std::vector<std::string> words = with_model_flag(arguments);
  const std::optional<Given> restated = read_translate_flags(words, table, options, notes);
  draft.given = restated ? *restated : read_arguments(words, table, notes);
  for (const Option& option : table.options_from(first_of_search)) {
    const auto node = draft.given.extract(option.name);
    if (node.empty()) continue;
    const Setting& setting = node.mapped();
    options.search[option.name] =
        setting.negated ? std::vector{fmt::format("{}", setting.boolean())} : setting.words;
  }
  table.apply(draft.given, notes);
  // A bad value shows now, before anything is downloaded. The notes depend on the model.
  std::vector<std::string> early_notes;
  settle_search(options.search, {}, early_notes);

  if (draft.options.model.model_name_or_path.empty()) {
    throw InputError("give the model first, as in 'lockstep generate MODEL --prompt TEXT'");
  }
  settle_prompts(options.prompts, draft, arguments);
  if (int64_t& stage = draft.options.parallel.zero_stage; stage == 1 || stage == 2) {
    draft.note_no_effect({"zero_stage"}, "only stage 3 shards the weights");
    stage = 0;
  }
  settle_places(draft);
  settle_precision(draft);
  options.run = std::move(draft.options);
  return std::move(options);
}

std::string generate_help() {
  const GenerateTable bound;
  return "Usage: lockstep generate MODEL --prompt TEXT | --input_file PATH [--flag VALUE ...]\n\n"
         "Continues prompts with a language model, or answers them with T5.\n"
         "The log goes to standard error.\n"
         "For length, beams and sampling, the model's generation_config.json overrides the "
         "defaults.\n" +
         help_of(bound.table) +
         "\nA translator also takes OpenNMT's flags, which replace those of the same name.\n" +
         help_of(translate_table(), "-");
}

}  // namespace lockstep
