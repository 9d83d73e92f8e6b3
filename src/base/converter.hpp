// The system's conversion of an encoding to UTF-8.
#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace lockstep {

inline constexpr const char* windows_1252 = "WINDOWS-1252";

class Converter {
 public:
  explicit Converter(const char* encoding);
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(handle_); }

  // Moves whole characters from the front of `bytes` to `text`. False if it stops at a bad one.
  bool convert(std::string_view& bytes, std::string& text);
  const char* encoding() const { return encoding_; }

 private:
  const char* encoding_;
  iconv_t handle_;
};

// The length of the UTF-8 character that `bytes` begin with; 0 if it is invalid or cut short.
size_t utf8_character_bytes(std::string_view bytes);

}  // namespace lockstep
