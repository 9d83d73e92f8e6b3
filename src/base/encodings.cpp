#include "lockstep/base/encodings.hpp"

#include <utf8proc.h>

#include <array>

#include "converter.hpp"
#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

struct Signature {
  std::string_view start;
  std::string_view meaning;
  size_t offset = 0;
};

constexpr auto signatures = std::to_array<Signature>({
    {"\x1F\x8B", "compressed with gzip; unpack it first"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"},
    {"\xFD\x37zXZ", "compressed with xz; unpack it first"},
    {"BZh91AY", "compressed with bzip2; unpack it first"},
    {"PK\3\4", "a zip archive or a spreadsheet; unpack or export it first"},
    {"\xD0\xCF\x11\xE0", "an Excel or Word file; export it as CSV or as text"},
    {{"ustar\0", 6}, "a tar archive; unpack it first", 257},
    {{"ustar  \0", 8}, "a tar archive; unpack it first", 257},
    {"PAR1\x15", "a Parquet file, which is read only where rows are, and not in gzip"},
    {{"ARROW1\0", 7}, "an Arrow file, which is read only where rows are, and not in gzip"},
    {"\xFF\xFF\xFF\xFF", "an Arrow file, which is read only where rows are, and not in gzip"},
    {"version https://git-lfs", "a Git LFS pointer; run \"git lfs pull\" to fetch the data"},
});

}  // namespace

std::string_view non_text_format(std::string_view start) {
  for (const Signature& signature : signatures) {
    if (start.size() > signature.offset &&
        start.substr(signature.offset).starts_with(signature.start)) {
      return signature.meaning;
    }
  }
  return "";
}

const char* wide_encoding(std::string_view start) {
  std::string zeros;
  for (const char byte : start.substr(0, 4)) zeros += byte == 0 ? '0' : 'x';
  if (zeros == "x000" || (zeros == "xx00" && start.starts_with("\xFF\xFE"))) return "UTF-32LE";
  if (zeros == "000x" || (zeros == "00xx" && start.substr(2, 2) == "\xFE\xFF")) return "UTF-32BE";
  if (zeros == "x0x0" || start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (zeros == "0x0x" || start.starts_with("\xFE\xFF")) return "UTF-16BE";
  return nullptr;
}

std::optional<std::string> from_windows_1252(std::string_view bytes) {
  std::string_view rest = bytes;
  while (const size_t length = utf8_character_bytes(rest)) rest.remove_prefix(length);
  std::string text;
  if (rest.empty() || !Converter(windows_1252).convert(bytes, text)) return std::nullopt;
  return text;
}

Converter::Converter(const char* encoding)
    : encoding_(encoding), handle_(iconv_open("UTF-8", encoding)) {
  if (reinterpret_cast<intptr_t>(handle_) == -1) {
    throw InputError("this system's iconv cannot read {}; save the file as UTF-8", encoding);
  }
}

bool Converter::convert(std::string_view& bytes, std::string& text) {
  size_t left = bytes.size();
  size_t room = 3 * left;  // The euro sign is one byte in Windows-1252, and three in UTF-8.
  text.resize(text.size() + room);
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data() + text.size() - room;
  const bool is_bad = iconv(handle_, &from, &left, &to, &room) == SIZE_MAX && errno != EINVAL;
  text.resize(text.size() - room);
  bytes.remove_prefix(bytes.size() - left);
  return !is_bad;
}

size_t utf8_character_bytes(std::string_view bytes) {
  if (bytes.empty()) return 0;
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()), std::ssize(bytes), &code_point);
  return length > 0 ? length : 0;
}

}  // namespace lockstep
