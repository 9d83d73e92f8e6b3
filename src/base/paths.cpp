#include "lockstep/base/paths.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace lockstep {

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home != 0) return home + path.substr(1);
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir + path.substr(1) : path;
}

}  // namespace lockstep
