// Data files that hold text.
#pragma once

#include <string>

#include "lockstep/base/files.hpp"

namespace lockstep {

// The whole file as a TextInput gives it, with its line ends as they are.
std::string read_text_file(const fs::path& path);

// Refuses by name the archives and formats that show in a file's first bytes.
void refuse_known_non_text(std::string_view contents, const fs::path& path);

// CR LF and CR become LF, as when Python reads text.
std::string with_unix_line_ends(std::string text);

}  // namespace lockstep
