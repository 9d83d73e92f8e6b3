// Finds a tokenizer's chat template. Rendering it is not this part's job.
#pragma once

#include <optional>

#include "lockstep/text/tokenizer.hpp"
#include "tokenizer_folder.hpp"

namespace lockstep::text {

class ChatTemplates {
 public:
  explicit ChatTemplates(const TokenizerFolder& folder);

  // The one that is used unless another is asked for by name. Faults show only here, since they
  // matter only to chat data.
  std::optional<TemplateSource> usual() const;

 private:
  std::optional<TemplateSource> own_file_;  // Wins over the config.
  std::string own_fault_;
  Spec configured_;
};

}  // namespace lockstep::text
