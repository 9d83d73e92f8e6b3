// Where the members of a zip archive lie. torch.save does not compress, so they are read in place.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lockstep/base/range.hpp"

namespace lockstep {

// Each member's bytes within the archive, by name. Knows zip64, and refuses compressed members.
std::map<std::string, Range> read_zip_directory(std::string_view archive, std::string_view origin);

}  // namespace lockstep
