#include "opennmt_dialect.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "command_line.hpp"
#include "documents.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// Word processors pair these in many ways, so any may open and any may close.
constexpr auto curly_quotes = std::to_array<std::string_view>({"“", "”", "„", "‘", "’", "‚"});
constexpr size_t quote_bytes = curly_quotes.front().size();

bool opens_quote(std::string_view text) {
  return std::ranges::any_of(curly_quotes, [&](auto quote) { return text.starts_with(quote); });
}

bool closes_quote(std::string_view text) {
  return text.size() >= 2 * quote_bytes && opens_quote(text.substr(text.size() - quote_bytes));
}

bool has_one_hyphen(std::string_view word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isalpha(static_cast<unsigned char>(word[1])) != 0;
}

// Empty if the word is no flag.
std::string flag_name(const std::string& word) {
  if (!has_one_hyphen(word) && !word.starts_with("--")) return "";
  return word.substr(0, word.find('=')).substr(has_one_hyphen(word) ? 1 : 2);
}

bool begins_with_file(const std::vector<std::string>& words) {
  return !words.empty() && !words[0].starts_with('-') && is_flag_file(words[0]);
}

// A shell takes curly quotes for letters, so it has split the value at its spaces.
std::vector<std::string> in_plain_words(const std::vector<std::string>& arguments, bool& unquoted) {
  std::vector<std::string> words;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    size_t value_begin = 0;
    if (!flag_name(word).empty()) value_begin = std::min(word.find('='), word.size() - 1) + 1;
    std::string value = word.substr(value_begin);
    const std::string flag = (has_one_hyphen(word) ? "-" : "") + word.substr(0, value_begin);
    while (opens_quote(value) && !closes_quote(value)) {
      ++i;
      if (i == arguments.size() || !flag_name(arguments[i]).empty()) {
        throw InputError("argument {} opens a curly quote that is not closed", words.size() + 1);
      }
      value += " " + arguments[i];
    }
    unquoted = unquote(value) || unquoted;
    words.push_back(flag + value);
  }
  return words;
}

// Removes the words that name the file of flags, and gives its path.
std::string take_config(std::vector<std::string>& words) {
  std::vector<std::string> paths;
  if (begins_with_file(words)) words[0].insert(0, "--config=");
  for (auto word = words.begin(); word != words.end();) {
    if (flag_name(*word) != "config") {
      ++word;
      continue;
    }
    const size_t equals = word->find('=');
    const bool has_value = equals != std::string::npos;
    if (!has_value && (word + 1 == words.end() || !flag_name(word[1]).empty())) {
      throw InputError("-config needs a file");
    }
    paths.push_back(expand_home(has_value ? word->substr(equals + 1) : word[1]));
    word = words.erase(word, word + (has_value ? 1 : 2));
  }
  if (paths.size() > 1) throw InputError("-config: give one file, not {}", join(paths));
  return paths.empty() ? "" : paths.front();
}

}  // namespace

bool unquote(std::string& value) {
  if (!opens_quote(value) || !closes_quote(value)) return false;
  value = value.substr(quote_bytes, value.size() - (2 * quote_bytes));
  return true;
}

bool is_written_for_opennmt(const std::vector<std::string>& arguments,
                            std::initializer_list<std::string_view> markers,
                            const std::function<bool(const std::string&)>& is_own) {
  const auto is_marker = [&](const std::string& name) {
    return std::ranges::count(markers, name) > 0;
  };
  const auto tells = [&](const std::string& word) {
    return is_marker(flag_name(word)) || (has_one_hyphen(word) && is_own(flag_name(word)));
  };
  return std::ranges::any_of(arguments, tells) ||
         (begins_with_file(arguments) &&
          std::ranges::any_of(read_flag_file(arguments[0]), is_marker, &Setting::name));
}

Given read_opennmt_arguments(const std::vector<std::string>& arguments, const OptionTable& table,
                             std::vector<std::string>& notes) {
  bool unquoted = false;
  std::vector<std::string> words = in_plain_words(arguments, unquoted);
  std::vector<Setting> from_file;
  if (const std::string path = take_config(words); !path.empty()) from_file = read_flag_file(path);
  // A file that -save_config wrote names itself, and lists every flag that was left unset.
  std::erase_if(from_file, [](const Setting& setting) {
    return setting.name == "config" || setting.is_none();
  });
  for (Setting& setting : from_file) {
    for (std::string& word : setting.words) unquoted = unquote(word) || unquoted;
  }
  if (unquoted) notes.emplace_back("curly quotes around a value are taken for straight ones");
  return read_arguments(std::move(from_file), words, table, notes);
}

Dialect dialect_over(OptionTable base) {
  Dialect dialect{.base = std::move(base)};
  for (const Option& option : dialect.base.options()) dialect.base_names.push_back(option.name);
  return dialect;
}

Option& Dialect::rename(const char* name, const char* base_name, const char* help) {
  Option& option = own.put(base.take(base_name).value());
  option.other_names.clear();
  if (option.name != name) option.also(option.name);
  option.name = name;
  option.help = help;
  return option;
}

OptionTable Dialect::merged() const {
  OptionTable table = own;
  OptionTable rest = base;
  for (Option& option : table.options_from(0)) {
    option.edition = -1;
    rest.take(option.name);
    for (const std::string& name : option.other_names) rest.take(name);
  }
  for (const Option& option : rest.options()) table.put(option);
  return table;
}

bool Dialect::only_opennmt_has(const std::string& name) const {
  return std::ranges::count(own.options(), name, &Option::name) > 0 &&
         std::ranges::count(base_names, name) == 0;
}

void refuse_unless(OptionTable& table, std::initializer_list<std::string_view> flags,
                   const char* why) {
  for (const std::string_view flag : flags) {
    const size_t equals = flag.find('=');
    std::string accepted = flag.ends_with('?') ? "false" : "";
    if (equals != std::string_view::npos) accepted = flag.substr(equals + 1);
    table.refused({flag.substr(0, equals)}, accepted.c_str(), why);
  }
}

void add_config_option(OptionTable& table) {
  table.custom("config", "PATH", "", "A YAML file of flags. The command line overrides it.",
               [](const Setting& setting) { setting.refuse("write -config in full"); });
}

bool filters_by_length(const Setting& transforms) {
  const std::vector<std::string> names = transforms.items();
  for (const std::string& name : names) {
    if (name == "filtertoolong") continue;
    transforms.refuse(fmt::format(
        "of the transforms only filtertoolong is supported; apply {} to the files beforehand",
        name));
  }
  return !names.empty();
}

void add_transform_options(OptionTable& table) {
  // clang-format off
  table.no_effect({
      "src_subword_model", "tgt_subword_model", "src_subword_nbest", "tgt_subword_nbest",
      "src_subword_alpha", "tgt_subword_alpha", "src_subword_vocab", "tgt_subword_vocab",
      "src_vocab_threshold", "tgt_vocab_threshold", "src_subword_type", "tgt_subword_type",
      "src_onmttok_kwargs", "tgt_onmttok_kwargs", "gpt2_pretok?", "reversible_tokenization",
      "prior_tokenization?", "permute_sent_ratio", "rotate_ratio", "insert_ratio", "random_ratio",
      "mask_ratio", "mask_length", "poisson_lambda", "replace_length", "switchout_temperature",
      "tokendrop_temperature", "tokenmask_temperature", "src_eq_tgt?", "same_char?", "same_word?",
      "scripts_ok*", "scripts_nok*", "src_tgt_ratio", "avg_tok_min", "avg_tok_max", "langid*",
      "doc_length", "max_context", "tm_path", "fuzzy_corpus_ratio", "fuzzy_threshold",
      "tm_delimiter", "fuzzy_token", "fuzzymatch_min_length", "fuzzymatch_max_length",
      "tags_dictionary_path", "tags_corpus_ratio", "max_tags", "paired_stag", "paired_etag",
      "isolated_tag", "src_delimiter", "response_patterns*", "src_prefix", "src_suffix",
      "tgt_suffix", "src_lang", "tgt_lang", "penn", "norm_quote_commas", "norm_numbers",
      "pre_replace_unicode_punct", "post_remove_control_chars", "termbase_path",
      "src_spacy_language_model", "tgt_spacy_language_model", "term_corpus_ratio",
      "term_example_ratio", "src_term_stoken", "tgt_term_stoken", "tgt_term_etoken",
      "term_source_delimiter", "upper_corpus_ratio"},
      "it tunes a transform that is not in use");
  // clang-format on
}

}  // namespace lockstep
