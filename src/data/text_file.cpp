#include "lockstep/data/text_file.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view wide_text = "UTF-16 or UTF-32 text; save it as UTF-8";

struct Signature {
  std::string_view start;
  std::string_view meaning;
};

constexpr auto signatures = std::to_array<Signature>({
    {"\xFF\xFE", wide_text},
    {"\xFE\xFF", wide_text},
    {"\0\0\xFE\xFF"sv, wide_text},
    {"\x1F\x8B", "compressed with gzip; unpack it first"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"},
    {"\xFD\x37zXZ", "compressed with xz; unpack it first"},
    {"BZh91AY", "compressed with bzip2; unpack it first"},
    {"PK\3\4", "a zip archive or a spreadsheet; unpack or export it first"},
    {"PAR1\x15", "a Parquet file; convert it to JSON Lines"},
    {"ARROW1\0"sv, "an Arrow file; convert it to JSON Lines"},
    {"\xFF\xFF\xFF\xFF", "an Arrow file; convert it to JSON Lines"},
    {"version https://git-lfs", "a Git LFS pointer; run \"git lfs pull\" to fetch the data"},
});

// Without a byte-order mark, UTF-16 shows in the zero beside each ASCII character.
bool looks_wide(std::string_view text) {
  if (text.size() < 4 || (text[0] == 0) == (text[1] == 0)) return false;
  return text[text[0] == 0 ? 2 : 3] == 0;
}

void check_utf8(std::string_view text, const fs::path& path) {
  for (size_t at = 0; at < text.size();) {
    const auto* next = reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at);
    utf8proc_int32_t code_point = *next;
    const auto left = static_cast<utf8proc_ssize_t>(text.size() - at);
    const utf8proc_ssize_t length = *next < 0x80 ? 1 : utf8proc_iterate(next, left, &code_point);
    if (length < 0 || code_point == 0) {
      const std::string_view before = text.substr(0, at);
      throw InputError("{}, line {}, column {}: byte 0x{:02X} {}", path.string(),
                       std::ranges::count(before, '\n') + 1, at - (before.rfind('\n') + 1) + 1,
                       *next,
                       *next == 0 ? "is not text; the file is binary or damaged"
                                  : "is not valid UTF-8; save the file as UTF-8");
    }
    at += length;
  }
}

}  // namespace

void refuse_known_non_text(std::string_view contents, const fs::path& path) {
  for (const auto& [start, meaning] : signatures) {
    if (contents.starts_with(start)) throw InputError("{}: this is {}", path.string(), meaning);
  }
}

std::string read_text_file(const fs::path& path) {
  std::string text = read_file(path);
  refuse_known_non_text(text, path);
  if (looks_wide(text)) throw InputError("{}: this is {}", path.string(), wide_text);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  check_utf8(text, path);
  return text;
}

std::string with_unix_line_ends(std::string text) {
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

}  // namespace lockstep
