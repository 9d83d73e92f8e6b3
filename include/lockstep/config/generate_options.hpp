// Everything that `lockstep generate` can be told.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/config/train_options.hpp"
#include "lockstep/generate/options.hpp"

namespace lockstep {

struct PromptOptions {
  std::optional<std::string> prompt;  // Else there is an input file.
  std::string input_file;
  bool chat = false;
  std::optional<std::string> system;
  std::string chat_template;  // A file, in place of the tokenizer's own template.
  // These two are for an encoder-decoder model.
  std::optional<std::string> source_prefix;
  std::optional<int64_t> max_source_length;
};

// The words that were given for each option of the search, under transformers' name for it.
using SearchFlags = std::map<std::string, std::vector<std::string>>;

// What OpenNMT's translate flags add. The comments name them.
struct TranslationOptions {
  std::string references;        // -tgt
  std::string text_file;         // -output
  bool replace_unknown = false;  // -replace_unk
  std::string phrase_table;
  bool ban_unknown = false;  // -ban_unk_token
  bool with_score = false;
  bool verbose = false;
  OpenNmtSearch search;
};

struct GenerateOptions {
  TrainOptions run;  // The model, the Hub, the device, the layout and the notes.
  PromptOptions prompts;
  SearchFlags search;
  std::string output_file;  // "-" is standard output; empty puts only the text there.
  int64_t batch_size = 8;
  std::optional<TranslationOptions> translation;  // If the flags are OpenNMT's.
};

// Reads the words after "generate".
GenerateOptions parse_generate_options(const std::vector<std::string>& arguments);

// The flags over the model's generation_config.json, or over its config.json if it has none. A key
// that would change the output and is not supported is an InputError.
SearchOptions settle_search(const SearchFlags& flags, std::span<const NamedFile> model_files,
                            std::vector<std::string>& notes);

// The text of `lockstep generate --help`.
std::string generate_help();

}  // namespace lockstep
