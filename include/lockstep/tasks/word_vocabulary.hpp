// The whole words that a translator knows, in the order of its tables' rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

inline constexpr std::string_view unknown_word = "<unk>";
inline constexpr std::string_view padding_word = "<blank>";
inline constexpr std::string_view start_word = "<s>";
inline constexpr std::string_view end_word = "</s>";
// With a number behind it, this fills a vocabulary up to a multiple.
inline constexpr std::string_view filler_word = "averyunlikelytoken";

// Splits on any Unicode white space, as Python's str.split does.
std::vector<std::string_view> split_words(std::string_view line);

// Cheap to copy. Any number of threads may use one at once.
class WordVocabulary {
 public:
  WordVocabulary() = default;  // Good only to be assigned to.
  // Refuses a list without <unk>. `origin` names it in errors.
  WordVocabulary(std::vector<std::string> words, std::string origin);

  int64_t size() const { return std::ssize(words()); }
  const std::vector<std::string>& words() const;
  const std::string& word(int32_t id) const { return words().at(id); }
  std::optional<int32_t> find(std::string_view word) const;
  int32_t id(std::string_view word) const;  // That of <unk> for a word that it lacks.

  int32_t unknown() const { return special(unknown_word); }
  // An InputError if the word is not there, as <s> and </s> need not be on the source side.
  int32_t padding() const { return special(padding_word); }
  int32_t start() const { return special(start_word); }
  int32_t end() const { return special(end_word); }

  // The words with spaces between them, up to the first </s>.
  std::string decode(std::span<const int32_t> ids) const;

 private:
  struct Table;
  int32_t special(std::string_view word) const;

  std::shared_ptr<const Table> table_;
};

inline constexpr std::string_view source_vocabulary_name = "source_vocabulary.txt";
inline constexpr std::string_view target_vocabulary_name = "target_vocabulary.txt";
inline constexpr std::string_view vocabulary_config_name = "vocabulary_config.json";

struct Vocabularies {
  WordVocabulary source;
  WordVocabulary target;
  bool lower = false;  // Text is put into lower case before it is looked up.

  // An id for each of split_words(line), and no others.
  std::vector<int32_t> encode_source(std::string_view line) const;

  // The names and contents of the files to be saved with the weights.
  std::vector<std::pair<std::string, std::string>> files() const;
  // From a folder that holds those files.
  static Vocabularies load(const fs::path& folder);
};

}  // namespace lockstep
