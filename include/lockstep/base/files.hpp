// Reading and writing files, with errors that name the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

namespace fs = std::filesystem;

// An open file. Failing to read is an InputError; failing to write is a RunError.
class File {
 public:
  static File open(const fs::path& path);
  static File create(const fs::path& path);  // Empties a file that exists.
  static File update(const fs::path& path);  // Creates a missing file and keeps one that exists.
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  int64_t size() const;
  void read_at(int64_t offset, void* data, size_t bytes) const;
  void write_at(int64_t offset, const void* data, size_t bytes);
  // Claims disk space, so that a full disk shows here and not in a later write.
  void reserve(int64_t bytes);
  // Returns once the contents are on disk. Network file systems report a full quota only here.
  void sync_and_close();

  const fs::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }

 private:
  File(fs::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  fs::path path_;
  int descriptor_;
};

std::string read_file(const fs::path& path);

// Writes under a temporary name, syncs and renames: `path` is never seen half written.
void write_file(const fs::path& path, std::string_view contents);

// Makes the folder and its parents.
void make_folders(const fs::path& path);

// Renames, and returns once the new name is on disk.
void rename_durably(const fs::path& from, const fs::path& to);

}  // namespace lockstep
