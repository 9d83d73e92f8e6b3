// What the fuzzers share. Any input may be refused with an InputError; all else is a finding.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "lockstep/base/error.hpp"
#include "lockstep/base/files.hpp"

namespace lockstep::fuzzing {

// In an empty folder of this process's own, which becomes the working one.
inline fs::path write_input(const fs::path& name, std::string_view contents) {
  struct Folder {
    fs::path path = fs::temp_directory_path() / fmt::format("lockstep-fuzz-{}", getpid());
    Folder() {
      fs::create_directory(path);
      fs::current_path(path);
    }
    ~Folder() { fs::remove_all(path); }
  };
  static const Folder folder;
  std::ofstream(folder.path / name, std::ios::binary) << contents;
  return folder.path / name;
}

// What comes before the first `separator`, which is taken too.
inline std::string_view take_part(std::string_view& input, std::string_view separator) {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(input.size(), part.size() + separator.size()));
  return part;
}

inline void require(bool holds, std::string_view what) {
  if (holds) return;
  print_error(what);
  std::abort();
}

// Each fuzzer defines it.
void read_input(std::string_view input);

}  // namespace lockstep::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer calls it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    lockstep::fuzzing::read_input({reinterpret_cast<const char*>(data), size});
  } catch (const lockstep::InputError&) {
    return 0;
  }
  return 0;
}
