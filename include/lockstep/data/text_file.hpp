// Data files that hold text.
#pragma once

#include <string>

#include "lockstep/base/files.hpp"

namespace lockstep {

// The file as valid UTF-8, without a byte-order mark. Other encodings, archives and binary formats
// are refused by name.
std::string read_text_file(const fs::path& path);

// Refuses by name the encodings, archives and formats that show in a file's first bytes.
void refuse_known_non_text(std::string_view contents, const fs::path& path);

// CR LF and CR become LF, as when Python reads text.
std::string with_unix_line_ends(std::string text);

}  // namespace lockstep
