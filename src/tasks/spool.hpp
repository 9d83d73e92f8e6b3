// Bytes that are written from first to last and may not fit in memory.
#pragma once

#include <optional>
#include <string>

#include "lockstep/base/files.hpp"

namespace lockstep {

class Spool {
 public:
  // Holds a little in memory, and more in a file of TMPDIR that has no name. If that cannot be
  // written, it holds everything in memory.
  Spool() = default;
  // Writes to `file`. If that fails, the bytes are lost.
  explicit Spool(File file) : file_(std::move(file)), is_bound_(true) {}

  void append(std::string_view bytes);
  void append(const Spool& other);
  int64_t size() const { return written_ + std::ssize(held_); }

  // After the last append: the file with all the bytes, or else none, and they are in held().
  std::optional<File>& finish();
  std::string& held() { return held_; }
  // Why a file could not be written; empty if nothing went wrong.
  const std::string& trouble() const { return trouble_; }

 private:
  void write_held();

  std::optional<File> file_;
  bool is_bound_ = false;
  int64_t written_ = 0;
  std::string held_;  // What follows the written bytes.
  std::string trouble_;
};

}  // namespace lockstep
