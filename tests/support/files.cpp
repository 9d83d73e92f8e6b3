#include "support/files.hpp"

#include <cstdlib>

#include "lockstep/base/error.hpp"
#include "lockstep/base/files.hpp"

namespace lockstep::testing {

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "lockstep-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw RunError("{}: {}", name, system_message());
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const fs::path& name, std::string_view contents) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  write_file(file, contents);
  return file;
}

fs::path source_path(const fs::path& relative) { return LOCKSTEP_SOURCE_DIR / relative; }

std::string input_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace lockstep::testing
