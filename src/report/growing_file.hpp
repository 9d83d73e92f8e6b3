// A file that whole records are added to, and that others may read meanwhile.
#pragma once

#include "lockstep/base/error.hpp"
#include "lockstep/base/files.hpp"

namespace lockstep {

class GrowingFile {
 public:
  explicit GrowingFile(File file) : file_(std::move(file)), size_(file_.size()) {}

  // Until `contents` is on disk, the file keeps what it had.
  static GrowingFile replacing(const fs::path& path, std::string_view contents) {
    write_file(path, contents);
    return GrowingFile(File::update(path));
  }

  // What a full disk lets through is taken back, since readers stop at half a record.
  void append(std::string_view records) {
    try {
      file_.write_at(size_, records.data(), records.size());
    } catch (const RunError&) {
      std::error_code ignored;
      fs::resize_file(file_.path(), size_, ignored);
      throw;
    }
    size_ += std::ssize(records);
  }

  int64_t size() const { return size_; }
  void close() { file_.sync_and_close(); }

 private:
  File file_;
  int64_t size_;
};

}  // namespace lockstep
