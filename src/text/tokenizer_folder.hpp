// Finds a tokenizer's files, and reads those that hold settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spec.hpp"

namespace lockstep::text {

struct TokenizerFolder {
  static TokenizerFolder read(const fs::path& folder_or_file);

  // tokenizer.json, or a SentencePiece model.
  const fs::path& main_file() const { return files.front(); }
  bool is_sentencepiece() const;
  std::optional<int64_t> model_max_length() const;
  // A hash of the files, and of what the model's config adds. None if a file cannot be read again.
  std::optional<uint64_t> identity() const;
  // For a folder whose tokenizer only transformers can read.
  [[noreturn]] void ask_for_conversion(std::string_view cause) const;

  std::vector<fs::path> files;
  // Each is an empty object if its file is missing, or is one that transformers would pass over.
  Spec config = Spec::empty();
  Spec special_tokens_map = Spec::empty();
  Spec added_tokens = Spec::empty();
  // Each is empty if no file gives it. The class is without its "Fast".
  std::string class_name;
  std::string model_type;
};

}  // namespace lockstep::text
