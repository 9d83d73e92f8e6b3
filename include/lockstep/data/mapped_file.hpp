// A file's bytes in memory without a copy: the system reads the pages that are looked at.
#pragma once

#include <string_view>

#include "lockstep/base/files.hpp"

namespace lockstep {

class MappedFile {
 public:
  // Refuses a folder or a pipe.
  explicit MappedFile(const fs::path& path);
  explicit MappedFile(File file);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }
  const File& file() const { return file_; }
  std::string name() const { return file_.path(); }

 private:
  File file_;
  std::string_view bytes_;
};

}  // namespace lockstep
