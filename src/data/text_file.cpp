#include "lockstep/data/text_file.hpp"

#include "lockstep/base/encodings.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/text_input.hpp"

namespace lockstep {

void refuse_known_non_text(std::string_view contents, const fs::path& path) {
  const std::string_view format = non_text_format(contents);
  if (!format.empty()) throw InputError("{}: this is {}", path.string(), format);
}

std::string read_text_file(const fs::path& path) { return read_text(path); }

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
