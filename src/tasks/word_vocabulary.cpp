#include "lockstep/tasks/word_vocabulary.hpp"

#include <unordered_map>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "text_lines.hpp"

namespace lockstep {
namespace {

constexpr int vocabulary_format = 1;

// The bytes of the white space that begins at `at`, or 0.
size_t space_at(std::string_view text, size_t at) {
  const auto byte = static_cast<unsigned char>(text[at]);
  if (byte < 0x80) return (byte >= 0x1C && byte <= ' ') || (byte >= '\t' && byte <= '\r') ? 1 : 0;
  // No other first byte leads to white space.
  if (byte != 0xC2 && (byte < 0xE1 || byte > 0xE3)) return 0;
  if (!python_text::is_space(python_text::first_code(text.substr(at)))) return 0;
  return byte == 0xC2 ? 2 : 3;
}

std::string word_list_text(const WordVocabulary& vocabulary) {
  std::string text;
  for (const std::string& word : vocabulary.words()) text.append(word).push_back('\n');
  return text;
}

WordVocabulary read_word_list(const fs::path& file) {
  const std::string text = read_file(file);
  const std::vector<std::string_view> lines = all_lines(without_byte_order_mark(text));
  std::vector<std::string> words(lines.begin(), lines.end());
  if (std::ranges::all_of(words, [](const std::string& word) { return word.ends_with('\r'); })) {
    for (std::string& word : words) word.pop_back();
  }
  return {std::move(words), file};
}

}  // namespace

std::vector<std::string_view> split_words(std::string_view line) {
  std::vector<std::string_view> words;
  size_t begin = 0;
  for (size_t at = 0; at < line.size();) {
    const size_t space = space_at(line, at);
    if (space > 0 && at > begin) words.push_back(line.substr(begin, at - begin));
    at += space > 0 ? space : 1;
    if (space > 0) begin = at;
  }
  if (begin < line.size()) words.push_back(line.substr(begin));
  return words;
}

struct WordVocabulary::Table {
  std::vector<std::string> words;
  std::string origin;
  std::unordered_map<std::string_view, int32_t> ids;  // Of views of `words`.
  int32_t unknown = 0;
};

WordVocabulary::WordVocabulary(std::vector<std::string> words, std::string origin) {
  const auto table = std::make_shared<Table>(Table{std::move(words), std::move(origin)});
  table->ids.reserve(table->words.size());
  int32_t id = 0;
  for (const std::string& word : table->words) {
    if (word.find('\n') != std::string::npos) {
      throw InputError("{}: word {} holds a line break", table->origin, id);
    }
    table->ids.emplace(word, id++);
  }
  table_ = table;
  table->unknown = unknown();
}

const std::vector<std::string>& WordVocabulary::words() const { return table_->words; }

std::optional<int32_t> WordVocabulary::find(std::string_view word) const {
  const auto found = table_->ids.find(word);
  return found == table_->ids.end() ? std::nullopt : std::optional(found->second);
}

int32_t WordVocabulary::id(std::string_view word) const {
  return find(word).value_or(table_->unknown);
}

int32_t WordVocabulary::special(std::string_view word) const {
  const std::optional<int32_t> found = find(word);
  if (!found) throw InputError("{}: the vocabulary has no {}", table_->origin, word);
  return *found;
}

std::string WordVocabulary::decode(std::span<const int32_t> ids) const {
  std::string text;
  for (const int32_t id : ids) {
    if (word(id) == end_word) break;
    text.append(text.empty() ? "" : " ").append(word(id));
  }
  return text;
}

std::vector<int32_t> Vocabularies::encode_source(std::string_view line) const {
  const std::string text = lower ? python_text::lower(line) : std::string(line);
  std::vector<int32_t> ids;
  for (const std::string_view word : split_words(text)) ids.push_back(source.id(word));
  return ids;
}

std::vector<std::pair<std::string, std::string>> Vocabularies::files() const {
  const Json config{{"format_version", vocabulary_format},
                    {"lower", lower},
                    {"source_words", source.size()},
                    {"target_words", target.size()}};
  return {{std::string(source_vocabulary_name), word_list_text(source)},
          {std::string(target_vocabulary_name), word_list_text(target)},
          {std::string(vocabulary_config_name), config.dump(2) + "\n"}};
}

Vocabularies Vocabularies::load(const fs::path& folder) {
  const fs::path path = folder / vocabulary_config_name;
  Json config = read_json_object(path);
  if (config["format_version"] != vocabulary_format || !config["lower"].is_boolean()) {
    throw InputError("{}: expected a format_version of {}, and lower as true or false",
                     path.string(), vocabulary_format);
  }
  // One line too few would shift every later word's meaning.
  const auto read = [&](std::string_view name, const char* size_key) {
    WordVocabulary words = read_word_list(folder / name);
    if (config[size_key] == words.size()) return words;
    throw InputError("{}: it has {} words, but {} were saved", (folder / name).string(),
                     words.size(), config[size_key].dump());
  };
  return {read(source_vocabulary_name, "source_words"),
          read(target_vocabulary_name, "target_words"), config["lower"].get<bool>()};
}

}  // namespace lockstep
