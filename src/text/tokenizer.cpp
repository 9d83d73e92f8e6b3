#include "lockstep/text/tokenizer.hpp"

#include <algorithm>
#include <functional>

#include "chat_template.hpp"
#include "detokenizer.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "recipe.hpp"
#include "unicode.hpp"

namespace lockstep {
namespace {

TokenMargins margins_of(text::TextView token) {
  const auto is_blank = [](const text::Char& character) {
    return character.code == text::byte_symbol(' ') || text::is_space(character.code);
  };
  const auto blanks = [&](const auto& begin, const auto& end) {
    return static_cast<int32_t>(std::find_if_not(begin, end, is_blank) - begin);
  };
  return {blanks(token.begin(), token.end()), blanks(token.rbegin(), token.rend())};
}

int64_t count_ids(const text::SubwordModel& model, const std::vector<text::AddedToken>& added) {
  int64_t count = std::ssize(model.spellings());
  for (const text::AddedToken& token : added) count = std::max<int64_t>(count, token.id + 1);
  return count;
}

// The added tokens that are picked out of a text.
std::vector<text::AddedToken> sought(std::vector<text::AddedToken> added,
                                     const text::Recipe& recipe) {
  if (recipe.splits_special_tokens) std::erase_if(added, std::mem_fn(&text::AddedToken::special));
  return added;
}

}  // namespace

struct Tokenizer::Stages {
  Stages(const text::TokenizerFolder& folder, const text::Recipe& recipe)
      : normalize(make_normalizer(recipe.stages["normalizer"], recipe.overrides)),
        pre_tokenize(make_pre_tokenizer(recipe.stages["pre_tokenizer"], recipe.overrides)),
        model(make_subword_model(recipe.stages["model"], recipe.overrides)),
        added(gather_added_tokens(recipe.stages, folder, recipe.special_tokens, *model)),
        added_in_raw_text(sought(added, recipe), false, normalize),
        added_in_normalized_text(sought(added, recipe), true, normalize),
        special_tokens(recipe.special_tokens.by_role),
        vocabulary_size(count_ids(*model, added)),
        post_processor(make_post_processor(recipe)),
        margins(model->spellings().size()),
        model_max_length(folder.model_max_length()),
        detokenizer(recipe, added, normalize),
        chat_templates(folder),
        files(folder.files),
        identity(folder.identity()) {
    for (size_t id = 0; id < margins.size() && post_processor.trims_offsets(); ++id) {
      margins[id] = margins_of(text::aligned_text(model->spellings()[id]));
    }
  }

  text::PostProcessor make_post_processor(const text::Recipe& recipe) const {
    if (recipe.framing) return {*recipe.framing, id_in_role("bos_token"), id_in_role("eos_token")};
    return {recipe.stages["post_processor"], recipe.overrides, vocabulary_size};
  }

  std::optional<int32_t> id_of(std::string_view token) const {
    const auto found = std::ranges::find(added, token, &text::AddedToken::content);
    return found != added.end() ? found->id : model->find(token);
  }

  std::optional<int32_t> id_in_role(const std::string& role) const {
    const auto found = special_tokens.find(role);
    return found != special_tokens.end() ? id_of(found->second) : std::nullopt;
  }

  void append_words(text::TextView normalized, Encoding& encoding) const {
    text::Words words{{normalized.begin(), normalized.end()}, {{0, normalized.size()}}};
    pre_tokenize(words);
    std::vector<text::Token> tokens;
    model->append_tokens(words, tokens);
    for (const text::Token& token : tokens) append(token, margins[token.id], encoding);
  }

  // Appends the added tokens that `finder` finds, and hands the text between them to `otherwise`.
  template <class Otherwise>
  static void append_around(const text::AddedTokenFinder& finder, text::TextView whole,
                            Encoding& encoding, Otherwise otherwise) {
    for (const auto& [part, id] : finder.split(whole)) {
      if (id) {
        append({*id, text::origin_of(part)}, margins_of(part), encoding);
      } else {
        otherwise(part);
      }
    }
  }

  static void append(text::Token token, TokenMargins token_margins, Encoding& encoding) {
    encoding.ids.push_back(token.id);
    encoding.offsets.push_back(token.origin);
    encoding.margins.push_back(token_margins);
  }

  text::Normalizer normalize;
  text::PreTokenizer pre_tokenize;
  std::unique_ptr<const text::SubwordModel> model;
  std::vector<text::AddedToken> added;
  text::AddedTokenFinder added_in_raw_text;
  text::AddedTokenFinder added_in_normalized_text;
  std::map<std::string, std::string> special_tokens;
  int64_t vocabulary_size;
  text::PostProcessor post_processor;
  std::vector<TokenMargins> margins;  // Of the model's tokens, by id.
  std::optional<int64_t> model_max_length;
  text::Detokenizer detokenizer;
  text::ChatTemplates chat_templates;
  std::vector<fs::path> files;
  std::optional<uint64_t> identity;
};

Encoding Encoding::slice(int64_t begin, int64_t end) const {
  const auto cut = [&]<class T>(const std::vector<T>& all) {
    const int64_t last = std::clamp<int64_t>(end, 0, std::ssize(all));
    return std::vector<T>(all.begin() + std::clamp<int64_t>(begin, 0, last), all.begin() + last);
  };
  return {cut(ids), cut(offsets), cut(type_ids), cut(sequence_ids), cut(margins)};
}

Tokenizer Tokenizer::load(const fs::path& folder_or_file) {
  const Computing computing;
  const auto folder = text::TokenizerFolder::read(folder_or_file);
  return Tokenizer(std::make_shared<const Stages>(folder, text::Recipe::of(folder)));
}

Encoding Tokenizer::encode(std::string_view text) const {
  heartbeat();
  const Stages& stages = *stages_;
  Encoding encoding;
  const auto append_words = [&](text::TextView part) { stages.append_words(part, encoding); };
  const auto append_normalized = [&](text::TextView part) {
    text::Text normalized(part.begin(), part.end());
    stages.normalize(normalized);
    Stages::append_around(stages.added_in_normalized_text, normalized, encoding, append_words);
  };
  Stages::append_around(stages.added_in_raw_text, text::aligned_text(text), encoding,
                        append_normalized);
  encoding.type_ids.resize(encoding.ids.size());
  encoding.sequence_ids.resize(encoding.ids.size());
  return encoding;
}

Encoding Tokenizer::with_specials(const Encoding& only) const {
  return stages_->post_processor.apply(only, nullptr, true);
}

Encoding Tokenizer::with_specials(const Encoding& first, const Encoding& second) const {
  return stages_->post_processor.apply(first, &second, true);
}

Encoding Tokenizer::without_specials(const Encoding& only) const {
  return stages_->post_processor.apply(only, nullptr, false);
}

Encoding Tokenizer::without_specials(const Encoding& first, const Encoding& second) const {
  return stages_->post_processor.apply(first, &second, false);
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skip_special) const {
  return stages_->detokenizer.decode(ids, stages_->model->spellings(), skip_special);
}

int64_t Tokenizer::specials_in_pair() const { return stages_->post_processor.specials_in_pair(); }
int64_t Tokenizer::vocabulary_size() const { return stages_->vocabulary_size; }
std::optional<int64_t> Tokenizer::model_max_length() const { return stages_->model_max_length; }
std::optional<int32_t> Tokenizer::bos_id() const { return stages_->id_in_role("bos_token"); }
std::optional<int32_t> Tokenizer::eos_id() const { return stages_->id_in_role("eos_token"); }
std::vector<fs::path> Tokenizer::files() const { return stages_->files; }
std::optional<uint64_t> Tokenizer::identity() const { return stages_->identity; }

std::optional<int32_t> Tokenizer::unk_id() const {
  const std::optional<int32_t> named = stages_->id_in_role("unk_token");
  return named ? named : stages_->model->unknown_id();
}

std::optional<int32_t> Tokenizer::cls_id() const {
  const std::optional<int32_t> named = stages_->id_in_role("cls_token");
  return named ? named : stages_->post_processor.opening_id();
}

std::optional<int32_t> Tokenizer::id_of(std::string_view token) const {
  return stages_->id_of(token);
}

std::map<std::string, std::string> Tokenizer::special_tokens() const {
  return stages_->special_tokens;
}

std::optional<TemplateSource> Tokenizer::chat_template() const {
  return stages_->chat_templates.usual();
}

std::string Tokenizer::token(int32_t id) const {
  const std::vector<std::string>& spellings = stages_->model->spellings();
  if (id >= 0 && id < std::ssize(spellings)) return spellings[id];
  const auto found = std::ranges::find(stages_->added, id, &text::AddedToken::id);
  if (found == stages_->added.end()) {
    throw InputError("there is no token {} in a vocabulary of {}", id, vocabulary_size());
  }
  return found->content;
}

}  // namespace lockstep
