#include "recipe.hpp"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "lockstep/base/error.hpp"
#include "sentencepiece_stages.hpp"
#include "tokenizer_class.hpp"

namespace lockstep::text {
namespace {

// The tokenizer before its settings are applied.
struct Draft {
  TokenizerClass kind;
  nlohmann::json stages;
  SpecialTokens special_tokens;
};

// T5's <extra_id_0>, <extra_id_1> and so on.
std::vector<std::string> sentinels(TokenizerClass kind, const Spec& config) {
  if (kind != TokenizerClass::t5) return {};
  const Spec count = config["extra_ids"];
  if (!count.is_null() && count.id() > 10'000) count.fail("expected at most 10,000");
  std::vector<std::string> tokens(count.is_null() ? 100 : count.id());
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = fmt::format("<extra_id_{}>", i);
  return tokens;
}

Draft draft_from_json(const TokenizerFolder& folder) {
  Draft draft{class_of(folder), read_large_json(folder.main_file())};
  if (!suits(draft.kind, draft.stages)) draft.kind = TokenizerClass::generic;
  draft.special_tokens.by_role = default_special_tokens(draft.kind);
  return draft;
}

SentencePieceFile read_sentencepiece(const TokenizerFolder& folder) {
  const std::string bytes = read_stored_file(folder.main_file());
  try {
    return SentencePieceFile::parse(bytes);
  } catch (const InputError& error) {
    folder.ask_for_conversion(
        fmt::format("and its {} {}", folder.main_file().filename().string(), error.what()));
  }
}

// A model may keep spare pieces, such as [control_8], for tokenizer_config.json to give a name.
void rename_spare_pieces(const Spec& config, std::vector<SentencePieceFile::Piece>& pieces) {
  const Spec added = config["added_tokens_decoder"];
  if (added.is_null()) return;
  added.for_each_member([&](const std::string& key, const Spec& token) {
    const size_t id = std::strtoull(key.c_str(), nullptr, 10);
    const std::string content = token["content"].string();
    if (id >= pieces.size() || pieces[id].spelling == content) return;
    if (std::ranges::count(pieces, content, &SentencePieceFile::Piece::spelling) == 0) {
      pieces[id].spelling = content;
    }
  });
}

Draft draft_from_sentencepiece(const TokenizerFolder& folder) {
  using Kind = SentencePieceFile::Kind;
  SentencePieceFile file = read_sentencepiece(folder);
  Draft draft{class_of(folder)};
  const bool is_generic = draft.kind == TokenizerClass::generic;
  // Other classes, such as ALBERT's and XLM-R's, move ids about or change the text first.
  if (!is_generic && draft.kind != (file.is_unigram ? TokenizerClass::t5 : TokenizerClass::llama)) {
    folder.ask_for_conversion(
        fmt::format("and its {} is read only if tokenizer_config.json's tokenizer_class is {} or "
                    "TokenizersBackend",
                    folder.main_file().filename().string(),
                    file.is_unigram ? "T5Tokenizer" : "LlamaTokenizer"));
  }
  draft.special_tokens.by_role =
      is_generic ? file.special_tokens : default_special_tokens(draft.kind);
  for (const auto& [spelling, score, kind] : file.pieces) {
    if (kind == Kind::ordinary) continue;
    draft.special_tokens.tokens.push_back({.content = spelling, .special = kind == Kind::control});
  }
  if (is_generic) rename_spare_pieces(folder.config, file.pieces);
  std::vector<std::string> extra = sentinels(draft.kind, folder.config);
  std::ranges::reverse(extra);
  for (const std::string& token : extra) file.pieces.push_back({token});
  draft.stages = stages_of(file);
  return draft;
}

// Beside a tokenizer.json, transformers drops add_bos_token and add_eos_token.
std::optional<Framing> framing_of(TokenizerClass kind, const TokenizerFolder& folder) {
  if (kind == TokenizerClass::t5) return Framing{.closes = true};
  if (!folder.is_sentencepiece()) return std::nullopt;
  return Framing{.opens = folder.config["add_bos_token"].flag().value_or(false),
                 .closes = folder.config["add_eos_token"].flag().value_or(false),
                 .second_type_id = 1};
}

bool cleans_up(const Spec& config, const Spec& stages) {
  const auto is_set = [&](const char* key) { return config[key].flag().value_or(false); };
  return is_set("clean_up_tokenization_spaces") &&
         (!stages["model"].has("merges") ||
          is_set("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"));
}

}  // namespace

Recipe Recipe::of(const TokenizerFolder& folder) {
  Draft draft =
      folder.is_sentencepiece() ? draft_from_sentencepiece(folder) : draft_from_json(folder);
  for (const std::string& token : sentinels(draft.kind, folder.config)) {
    draft.special_tokens.tokens.push_back({.content = token, .special = true});
  }
  rebuild(draft.kind, folder.config, draft.stages);
  const Spec stages(folder.main_file().string(), std::move(draft.stages));
  return {.stages = stages,
          .overrides = overrides_of(draft.kind, folder.config),
          .special_tokens = read_special_tokens(folder, std::move(draft.special_tokens)),
          .framing = framing_of(draft.kind, folder),
          .cleans_up_spaces = cleans_up(folder.config, stages),
          .splits_special_tokens = folder.config["split_special_tokens"].flag().value_or(false)};
}

}  // namespace lockstep::text
