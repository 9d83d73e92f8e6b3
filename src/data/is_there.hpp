// Whether a file can be found, without the exceptions of fs::exists.
#pragma once

#include "lockstep/base/files.hpp"

namespace lockstep {

// False also where the path cannot be looked at, or is a link to nothing.
inline bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

}  // namespace lockstep
