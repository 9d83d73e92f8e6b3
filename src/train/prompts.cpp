#include "prompts.hpp"

#include <algorithm>

#include "lockstep/base/wording.hpp"
#include "lockstep/data/text_records.hpp"
#include "lockstep/tasks/chat.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep {
namespace {

constexpr std::string_view blanks = " \t\n";

// By the file's name, or failing that by whether it begins with an object or a list of them.
bool holds_rows(TextInput& input) {
  const std::string extension = format_extension(input.name());
  if (extension == ".txt") return false;
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return true;
  return opens_json_rows(input);
}

std::vector<PromptRow> read_rows(const PromptOptions& options) {
  if (options.prompt) return {{"--prompt", *options.prompt}};
  const std::string& file = options.input_file;
  TextInput input(file);
  std::vector<PromptRow> rows;
  if (holds_rows(input)) {
    for_each_json_record(input,
                         [&](const Record& row) { rows.push_back({row.place(), row.json()}); });
  } else {
    int64_t number = 1;
    for (std::string_view line; !(line = input.take_line()).empty(); ++number) {
      if (line.find_first_not_of(blanks) == line.npos) continue;
      rows.push_back({fmt::format("{}, line {}", file, number), line.substr(0, line.find('\n'))});
    }
  }

  if (rows.empty()) throw InputError("{}: it holds no prompt", file);
  return rows;
}

// The row as ChatFormat takes it: plain text goes under "prompt".
Json fields_of(const PromptRow& row) {
  Json fields = row.input.is_string() ? Json{{"prompt", row.input}} : row.input;
  if (!fields.contains("prompt") && fields.contains("text")) {
    const Json text = fields["text"];
    fields["prompt"] = text;
  }
  return fields;
}

bool is_plain_text(const Record& row) {
  const auto has = [&](const char* field) { return row.find(field) != nullptr; };
  return has("prompt") && row.get("prompt").is_string() && !has("messages") &&
         !has("conversations") && (!has("instruction") || has("completion"));
}

void apply_chat_flags(Json& fields, const std::string& place, const PromptOptions& options) {
  if (options.chat && is_plain_text(Record(fields, place))) {
    const Json message{{"role", "user"}, {"content", fields["prompt"]}};
    fields["messages"] = Json::array({message});
  }
  if (!options.system) return;
  if (Record(fields, place).find("system") != nullptr) {
    throw InputError("{}: it has a \"system\" of its own, and --system gives another", place);
  }
  fields["system"] = *options.system;
}

void check_vocabulary(const std::string& place, std::span<const int32_t> tokens,
                      const ModelLimits& limits) {
  if (const int32_t highest = std::ranges::max(tokens); highest >= limits.vocabulary) {
    throw InputError("{}: the tokenizer gives id {}, and the model knows only {}", place, highest,
                     counted(limits.vocabulary, "token"));
  }
}

void check_fit(const PromptRow& row, const ModelLimits& limits, const SearchOptions& search) {
  const int64_t length = std::ssize(row.tokens);
  if (length == 0) {
    throw InputError("{}: the prompt is empty, and the tokenizer has no token to begin with",
                     row.place);
  }
  if (length > limits.positions) {
    throw InputError("{}: the prompt has {}, and the model takes at most {}", row.place,
                     counted(length, "token"), format_count(limits.positions));
  }
  if (length >= search.longest(length)) {
    throw InputError("{}: the prompt has {}, and max_length is {}; give --max_new_tokens",
                     row.place, counted(length, "token"), search.max_length);
  }
  check_vocabulary(row.place, row.tokens, limits);
}

// As in transformers, generation_config.json comes before config.json.
int32_t decoder_start(const ModelInputs& inputs) {
  const std::string name = "generation_config.json";
  const ModelLimits& limits = inputs.model.limits;
  const auto file = std::ranges::find(inputs.model_files, name, &NamedFile::name);
  if (file == inputs.model_files.end()) return limits.decoder_start;
  const Json id = parse_json(file->contents, name).value("decoder_start_token_id", Json());
  if (id.is_null()) return limits.decoder_start;
  if (!id.is_number_unsigned() || id >= limits.vocabulary) {
    throw InputError("{}: \"decoder_start_token_id\" is {}; expected a whole number below {}", name,
                     id.dump(), limits.vocabulary);
  }
  return id;
}

std::vector<PromptRow> read_sources(const PromptOptions& options, const ModelInputs& inputs,
                                    const SearchOptions& search, Log& log) {
  if (options.chat) {
    throw InputError("--chat: a {} takes plain text; --source_prefix puts an instruction before it",
                     inputs.model.architecture);
  }
  if (search.longest(1) <= 1) {
    throw InputError("max_length is 1, and it counts the decoder's start token");
  }
  const Tokenizer& tokenizer = inputs.tokenizer;
  const ModelLimits& limits = inputs.model.limits;
  const int64_t most = options.max_source_length.value_or(limits.positions);
  const int64_t room = std::max<int64_t>(most - tokenizer.with_specials({}).size(), 0);
  const int32_t start = decoder_start(inputs);
  int64_t cut = 0;
  std::vector<PromptRow> rows = read_rows(options);
  for (PromptRow& row : rows) {
    const Json fields = fields_of(row);
    if (!is_plain_text(Record(fields, row.place))) {
      throw InputError("{}: expected a text as \"prompt\" or \"text\"", row.place);
    }
    const Encoding whole =
        tokenizer.encode(options.source_prefix.value_or("") + fields["prompt"].get<std::string>());
    cut += whole.size() > room ? 1 : 0;
    row.tokens = {start};
    row.source = tokenizer.with_specials(whole.slice(0, room)).ids;
    if (row.source.empty()) {
      throw InputError("{}: the prompt is empty, and the tokenizer adds no token to it", row.place);
    }
    check_vocabulary(row.place, row.source, limits);
  }
  if (cut > 0) log.warn("{} cut to {}", counted(cut, "prompt"), counted(most, "token"));
  return rows;
}

}  // namespace

std::vector<PromptRow> read_prompts(const PromptOptions& options, const ModelInputs& inputs,
                                    const SearchOptions& search, Log& log) {
  for (const auto& [flag, text] : {std::pair{"--prompt", options.prompt},
                                   {"--system", options.system},
                                   {"--source_prefix", options.source_prefix}}) {
    if (text && mended_utf8(*text) != *text) throw InputError("{}: this is not UTF-8", flag);
  }
  if (options.system == "") throw InputError("--system is empty; leave it out, or give it a text");
  if (inputs.model.cache.has_source) return read_sources(options, inputs, search, log);
  if (options.source_prefix || options.max_source_length) {
    throw InputError(
        "--source_prefix and --max_source_length are for an encoder-decoder model, which a {} is "
        "not",
        inputs.model.architecture);
  }
  const ChatFormat format(inputs.tokenizer, options.chat_template);
  if (options.chat && !format.has_template()) {
    throw InputError("--chat: the tokenizer has no chat template; give one with --chat_template");
  }
  std::vector<PromptRow> rows = read_rows(options);
  for (PromptRow& row : rows) {
    Json fields = fields_of(row);
    apply_chat_flags(fields, row.place, options);
    row.tokens = format.prompt_tokens(Record(fields, row.place));
    const std::optional<int32_t> bos = inputs.tokenizer.bos_id();
    if (row.tokens.empty() && bos) row.tokens = {*bos};
    check_fit(row, inputs.model.limits, search);
  }
  const Json first = fields_of(rows.front());
  if (!options.chat && format.has_template() && is_plain_text(Record(first, ""))) {
    log.info("note: the text is continued as it is; --chat would put it in the chat template");
  }
  return rows;
}

}  // namespace lockstep
