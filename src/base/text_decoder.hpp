// Turns a file's bytes into UTF-8, a piece at a time.
//
// UTF-16 and UTF-32 show in the first bytes. Otherwise the first byte outside ASCII chooses between
// UTF-8 and Windows-1252, and the rest of the file must agree with it.
#pragma once

#include <functional>
#include <optional>

#include "converter.hpp"
#include "lockstep/base/text_input.hpp"

namespace lockstep {

class TextDecoder {
 public:
  // `place` gives "line 3, column 7" of the end of the text that has been decoded.
  TextDecoder(std::string name, TextRules rules, std::function<std::string()> place)
      : name_(std::move(name)), rules_(rules), place_(std::move(place)) {}

  // Moves the front of `bytes` to the end of `text`: all of it if `is_last`.
  void decode(std::string& bytes, bool is_last, std::string& text);

 private:
  enum class State : uint8_t { at_start, ascii, utf8, western, wide };

  void begin(std::string_view& bytes);
  void decode_utf8(std::string_view& bytes, bool is_last, std::string& text);
  void decode_western(std::string_view& bytes, bool is_last, std::string& text);
  void decode_wide(std::string_view& bytes, bool is_last, std::string& text);
  void convert_western(std::string_view& bytes, size_t count, std::string& text);
  [[noreturn]] void fail_on_zero() const;

  std::string name_;
  TextRules rules_;
  std::function<std::string()> place_;
  State state_ = State::at_start;
  std::optional<Converter> converter_;
  std::string first_fault_;  // "FILE, line 3, column 7: byte 0xE9 is not valid UTF-8"
  char last_byte_ = 0;
  int letters_in_a_row_ = 0;
};

}  // namespace lockstep
