// Finds where JSON values end without parsing them, so that a file can be parsed a row at a time.
// Offsets count from the first byte that the input has not yet given up.
#pragma once

#include <optional>

#include "lockstep/base/text_input.hpp"

namespace lockstep {

class JsonExtents {
 public:
  explicit JsonExtents(TextInput& input) : input_(input) {}

  // Zero past the end of the file.
  char at(size_t offset) {
    if (offset >= text_.size()) text_ = input_.peek(offset + 1);
    return offset < text_.size() ? text_[offset] : '\0';
  }

  // The input must be taken from only through these, and not while offsets into it are in use.
  std::string_view take(size_t bytes);
  std::string_view take_line();
  void take_blanks();  // And comments.

  size_t after_blanks(size_t offset);
  // Of the value at `offset`, or of the `depth` containers that are open there. Nothing if that is
  // beyond `limit`. Where the text is broken it is an end within which the parser finds the fault.
  std::optional<size_t> value_end(size_t offset, size_t limit, size_t depth = 0);

 private:
  size_t after_comment(size_t offset);
  size_t string_stop(size_t offset, size_t limit);

  TextInput& input_;
  std::string_view text_;
};

}  // namespace lockstep
