// Turns text into token ids and their places in the text, and ids back into text.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

// A half-open range of the text, in Unicode code points.
struct TokenSpan {
  int32_t begin = 0;
  int32_t end = 0;

  bool operator==(const TokenSpan&) const = default;
};

// The white space at each end of a token, which some tokenizers leave out of its offsets.
struct TokenMargins {
  int32_t leading = 0;
  int32_t trailing = 0;

  bool operator==(const TokenMargins&) const = default;
};

// Every vector has one element a token.
struct Encoding {
  std::vector<int32_t> ids;
  std::vector<TokenSpan> offsets;  // {0, 0} for the tokens that with_specials adds.
  std::vector<int32_t> type_ids;
  std::vector<int8_t> sequence_ids;   // 0 or 1; -1 for the tokens that with_specials adds.
  std::vector<TokenMargins> margins;  // What with_specials has yet to trim from the offsets.

  int64_t size() const { return static_cast<int64_t>(ids.size()); }
  // Tokens `begin` to `end`, both clamped to size(). Offsets still refer to the whole text.
  Encoding slice(int64_t begin, int64_t end) const;

  bool operator==(const Encoding&) const = default;
};

// A Jinja template, and where it was read, for error messages.
struct TemplateSource {
  std::string text;
  std::string origin;
};

// Cheap to copy. Any number of threads may use one at once.
class Tokenizer {
 public:
  Tokenizer() = default;  // Good only to be assigned to.
  // Reads tokenizer.json, or else tokenizer.model or spiece.model, with the settings in the files
  // beside it. A file of any other name is read alone, as a tokenizer.json.
  static Tokenizer load(const fs::path& folder_or_file);

  // The text's own tokens, with offsets not yet trimmed. Invalid UTF-8 is an InputError.
  Encoding encode(std::string_view text) const;

  // What the model is given: special tokens and type ids added, and offsets trimmed.
  // Each argument is what encode returned, or a slice of it.
  Encoding with_specials(const Encoding& only) const;
  Encoding with_specials(const Encoding& first, const Encoding& second) const;
  // The same, less the special tokens.
  Encoding without_specials(const Encoding& only) const;
  Encoding without_specials(const Encoding& first, const Encoding& second) const;
  // How many tokens with_specials adds to a pair.
  int64_t specials_in_pair() const;

  // Always valid UTF-8: bytes that make no character become U+FFFD. An id beyond the vocabulary,
  // which a model with a padded head may give, is left out.
  std::string decode(std::span<const int32_t> ids, bool skip_special) const;

  // One more than the highest id, added tokens included.
  int64_t vocabulary_size() const;
  std::optional<int64_t> model_max_length() const;
  std::optional<int32_t> cls_id() const;
  std::optional<int32_t> bos_id() const;
  std::optional<int32_t> eos_id() const;
  std::optional<int32_t> unk_id() const;
  std::string token(int32_t id) const;
  std::optional<int32_t> id_of(std::string_view token) const;
  // The tokens that have a role: "bos_token" -> "<s>", and so on.
  std::map<std::string, std::string> special_tokens() const;

  // Of several templates, the one named "default". If none has that name, an InputError.
  std::optional<TemplateSource> chat_template() const;

  // The tokenizer's files in its folder, to be copied wherever the model is saved.
  std::vector<fs::path> files() const;
  // A hash of all that it was read from. None if a file could not be read a second time.
  std::optional<uint64_t> identity() const;

 private:
  struct Stages;
  explicit Tokenizer(std::shared_ptr<const Stages> stages) : stages_(std::move(stages)) {}

  std::shared_ptr<const Stages> stages_;
};

}  // namespace lockstep
