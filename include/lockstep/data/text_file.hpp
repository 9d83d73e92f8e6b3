// Data files that hold text.
#pragma once

#include <string>

#include "lockstep/base/files.hpp"

namespace lockstep {

// The file as valid UTF-8, without a byte-order mark. Other encodings, archives and binary formats
// are refused by name.
std::string read_text_file(const fs::path& path);

}  // namespace lockstep
