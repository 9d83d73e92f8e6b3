#include "arrow_module.hpp"

#include <dlfcn.h>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep {

decltype(&lockstep_read_columns) load_column_reader(const fs::path& file) {
  constexpr const char* name = "liblockstep_arrow.so";
  std::error_code unknown;
  const fs::path program = fs::read_symlink("/proc/self/exe", unknown);
  const fs::path beside = program.parent_path().parent_path() / "lib/lockstep" / name;
  // Another project's program finds it by the run path that lockstep::lockstep gives it.
  const bool is_beside = is_there(beside);
  // It is never closed: Arrow registers exit handlers.
  void* const module = dlopen(is_beside ? beside.c_str() : name, RTLD_NOW | RTLD_LOCAL);
  void* const entry = module != nullptr ? dlsym(module, "lockstep_read_columns") : nullptr;
  if (entry != nullptr) return reinterpret_cast<decltype(&lockstep_read_columns)>(entry);
  const std::string cause = dlerror();
  if (is_beside || !cause.starts_with(name)) {
    throw InputError("{}: it needs Apache Arrow, which cannot be loaded: {}", file.string(), cause);
  }
  throw InputError(
      "{}: Parquet and Arrow files need Apache Arrow, and this build has none ({} is not there). "
      "Run cmake/get_arrow.sh in Lockstep's source folder, or put Arrow and Parquet on "
      "CMAKE_PREFIX_PATH; then run CMake and build again",
      file.string(), beside.string());
}

}  // namespace lockstep
