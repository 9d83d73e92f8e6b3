// lockstep tokenize: prints one line of JSON for each text or pair of texts.
#include <fstream>
#include <iostream>

#include "flags.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/remarks.hpp"
#include "lockstep/data/hub.hpp"
#include "lockstep/text/text_rows.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {
namespace {

struct TokenizeOptions {
  std::string tokenizer_name;
  HubOptions hub;
  std::optional<TextRow> row;
  std::string file;
  TextFormat format = TextFormat::automatic;
  bool no_special_tokens = false;
  bool decode = false;
  bool skip_special_tokens = false;
};

// Empty if the user asked for help, which has then been printed.
std::optional<TokenizeOptions> parse_options(const Arguments& arguments) {
  TokenizeOptions options;
  std::string text;
  std::string text_pair;
  std::string token;
  std::string format;
  CLI::App app(
      "Prints input_ids, tokens, offsets and token_type_ids for each input, as JSON Lines.",
      "lockstep tokenize");
  app.add_option("--tokenizer_name,--model_name_or_path", options.tokenizer_name,
                 "A folder, a tokenizer.json, or a model's name on the Hugging Face Hub");
  auto* text_flag = app.add_option("--text", text, "The text to tokenize");
  auto* pair_flag =
      app.add_option("--text_pair", text_pair, "A second text, such as a question's context")
          ->needs(text_flag);
  auto* file_flag =
      app.add_option("--file", options.file,
                     "A text a line, or JSON Lines with text and text_pair; - is standard input")
          ->excludes(text_flag);
  app.add_option("--format", format, "How to read --file, if its name or first line misleads")
      ->check(CLI::IsMember({"lines", "jsonl"}))
      ->needs(file_flag);
  app.add_flag("--no_special_tokens", options.no_special_tokens, "Leave out [CLS], </s> and such");
  auto* decode_flag =
      app.add_flag("--decode", options.decode, "Also print the text that the ids decode to");
  app.add_flag("--skip_special_tokens", options.skip_special_tokens,
               "Leave special tokens out of the decoded text")
      ->needs(decode_flag);
  app.add_option("--cache_dir", options.hub.cache_dir, "Where downloads are kept");
  app.add_option("--token", token, "A Hugging Face access token; HF_TOKEN is the default");
  if (!parse_flags(app, arguments)) return std::nullopt;
  if (options.tokenizer_name.empty()) throw InputError("tokenize: --tokenizer_name is required");
  if (text_flag->empty() && file_flag->empty()) throw InputError("tokenize: give --text or --file");

  options.hub.token = Secret(token);
  if (!text_flag->empty()) {
    options.row = {text, pair_flag->empty() ? std::nullopt : std::optional(text_pair)};
  }
  if (!format.empty()) {
    options.format = format == "lines" ? TextFormat::lines : TextFormat::json_lines;
  }
  return options;
}

Tokenizer load_tokenizer(const TokenizeOptions& options, Log& log) {
  if (is_there(options.tokenizer_name)) return Tokenizer::load(options.tokenizer_name);
  return Tokenizer::load(
      locate_model(options.tokenizer_name, ModelFiles::tokenizer, options.hub, log));
}

Encoding encode_row(const Tokenizer& tokenizer, const TextRow& row, bool specials) {
  const Encoding first = tokenizer.encode(row.text);
  if (!row.text_pair) {
    return specials ? tokenizer.with_specials(first) : tokenizer.without_specials(first);
  }
  const Encoding second = tokenizer.encode(*row.text_pair);
  return specials ? tokenizer.with_specials(first, second)
                  : tokenizer.without_specials(first, second);
}

void print_encoding(const Tokenizer& tokenizer, const Encoding& encoding,
                    const TokenizeOptions& options) {
  Json tokens = Json::array();
  Json offsets = Json::array();
  for (const int32_t id : encoding.ids) tokens.push_back(tokenizer.token(id));
  for (const TokenSpan& span : encoding.offsets) offsets.push_back({span.begin, span.end});
  Json line;
  line["input_ids"] = encoding.ids;
  line["tokens"] = std::move(tokens);
  line["offsets"] = std::move(offsets);
  line["token_type_ids"] = encoding.type_ids;
  if (options.decode) line["decoded"] = tokenizer.decode(encoding.ids, options.skip_special_tokens);
  std::cout << line.dump() << '\n';
}

void check_output() {
  if (!std::cout) throw RunError("cannot write to standard output: {}", system_message());
}

}  // namespace

int tokenize_command(const Arguments& arguments) {
  const std::optional<TokenizeOptions> options = parse_options(arguments);
  if (!options) return 0;
  const bool from_stdin = options->file == "-";
  std::ifstream file;
  if (!options->row && !from_stdin) {
    file.open(options->file, std::ios::binary);
    if (!file) throw InputError("{}: cannot read: {}", options->file, system_message());
  }

  Log log(stderr);
  const Tokenizer tokenizer = load_tokenizer(*options, log);
  const auto print_row = [&](const TextRow& row) {
    print_encoding(tokenizer, encode_row(tokenizer, row, !options->no_special_tokens), *options);
    check_output();
  };
  if (options->row) {
    print_row(*options->row);
  } else {
    read_text_rows(from_stdin ? std::cin : file, from_stdin ? "standard input" : options->file,
                   options->format, log, print_row);
  }
  for (const std::string& note : take_remarks()) log.line(note);
  std::cout.flush();
  check_output();
  return 0;
}

}  // namespace lockstep
