// The one way from a user's file to text: a window that moves over it, in bounded memory.
//
// The file may be in gzip, and in UTF-8, UTF-16, UTF-32 or Windows-1252. What comes out is valid
// UTF-8 without a byte-order mark. Anything else is an InputError with the line and the cause.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lockstep/base/byte_input.hpp"

namespace lockstep {

class TextDecoder;

struct TextRules {
  bool keep_carriage_returns = false;  // Otherwise CR LF and CR become LF, as in Python.
  bool allow_zero_bytes = false;
  bool allow_any_bytes = false;  // But for UTF-16 and UTF-32, they come out unchecked, as they are.
};

class TextInput {
 public:
  explicit TextInput(const fs::path& path, TextRules rules = {});
  explicit TextInput(ByteInput bytes, TextRules rules = {});
  TextInput(const TextInput&) = delete;
  TextInput& operator=(const TextInput&) = delete;
  ~TextInput();

  // Every view below ends at a whole character, and holds until the input is next asked to read.

  // Takes the next line with its line feed, which the last may lack. Empty at the end.
  std::string_view take_line();
  // Takes all that is left, and refuses more than `most_bytes`.
  std::string take_rest(size_t most_bytes = SIZE_MAX);

  // What has been read and not yet taken, after reading on until that is `bytes` or the file ends.
  std::string_view peek(size_t bytes = 0);
  // Takes the first `bytes` of what `peek` gave.
  std::string_view take(size_t bytes);

  const std::string& name() const { return bytes_.name(); }
  // Of the first byte that is not yet taken, from 1. Columns count bytes.
  int64_t line() const { return place_.line; }
  int64_t column() const { return place_.column; }

 private:
  struct Place {
    int64_t line = 1;
    int64_t column = 1;
    void pass(std::string_view text);
  };

  void read_more();
  void unify_line_ends();
  std::string place_of_end();

  ByteInput bytes_;
  TextRules rules_;
  std::unique_ptr<TextDecoder> decoder_;
  std::string undecoded_;
  std::string text_;
  size_t taken_ = 0;    // Of text_.
  size_t unified_ = 0;  // Of text_.
  Place place_;
  bool follows_carriage_return_ = false;
  bool has_ended_ = false;
};

// The whole file, with its line ends as they are.
std::string read_text(const fs::path& path, size_t most_bytes = SIZE_MAX);

}  // namespace lockstep
