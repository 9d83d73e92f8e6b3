// Finds a tokenizer's files, and reads the settings that tokenizer_config.json adds.
#pragma once

#include <optional>
#include <vector>

#include "spec.hpp"

namespace lockstep::text {

struct TokenizerFolder {
  static TokenizerFolder read(const fs::path& folder_or_file);

  Overrides overrides() const;
  std::optional<int64_t> model_max_length() const;
  // The spelling of the token that a setting such as "cls_token" names.
  std::optional<Spec> named_token(std::string_view setting) const;

  Spec tokenizer;
  std::optional<Spec> config;
  std::vector<fs::path> files;
};

}  // namespace lockstep::text
