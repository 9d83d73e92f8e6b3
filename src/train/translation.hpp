// What `generate` does differently for a translator: whole words in and out, and BLEU.
#pragma once

#include <map>

#include "lockstep/tasks/word_vocabulary.hpp"
#include "prompts.hpp"

namespace lockstep {

// The flags over OpenNMT's defaults.
SearchOptions translation_search(const GenerateOptions& options, const ModelInputs& inputs,
                                 std::vector<std::string>& notes);

// Local, for the root.
class Translation {
 public:
  // Reads and checks all the files.
  Translation(const GenerateOptions& options, const ModelInputs& inputs);

  // One for each line that has words. The others get an empty translation.
  const std::vector<PromptRow>& rows() const { return rows_; }
  void write(std::span<const Generated> results, Log& log) const;

 private:
  void read_phrase_table(const std::string& file);
  std::string text_of(const Generated& result, const std::string& line) const;
  void report_scores(const std::vector<std::string>& translations, Log& log) const;

  const GenerateOptions& options_;
  TranslationOptions flags_;
  Vocabularies words_;
  std::vector<std::string> lines_;
  std::vector<std::string> references_;
  std::map<std::string, std::string, std::less<>> phrases_;
  std::vector<PromptRow> rows_;
};

}  // namespace lockstep
