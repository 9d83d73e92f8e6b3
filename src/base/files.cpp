#include "lockstep/base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"

namespace lockstep {
namespace {

// Bytes between two heartbeats: few enough for a slow disk, and enough for a fast one.
constexpr size_t largest_transfer = size_t{16} << 20;

[[noreturn]] void fail_to_read(const fs::path& path) {
  throw InputError("{}: cannot read: {}", path.string(), system_message());
}

[[noreturn]] void fail_to_write(const fs::path& path, int code = errno) {
  throw RunError("{}: cannot write: {}", path.string(), system_message(code));
}

int open_for_writing(const fs::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) fail_to_write(path);
  return descriptor;
}

// One fsync of a large file can be silent for minutes. This waits for a piece at a time, with the
// disk at work on those that follow. An error that shows here will not show in the fsync.
void flush_in_pieces(const File& file) {
  constexpr auto piece = static_cast<int64_t>(largest_transfer);
  const int64_t size = file.size();
  for (int64_t offset = 0; offset + piece < size; offset += piece) {
    sync_file_range(file.descriptor(), offset, 16 * piece, SYNC_FILE_RANGE_WRITE);
    if (sync_file_range(file.descriptor(), offset, piece, SYNC_FILE_RANGE_WAIT_BEFORE) != 0) {
      if (errno == EIO || errno == ENOSPC || errno == EDQUOT) fail_to_write(file.path());
      return;
    }
    heartbeat();
  }
}

}  // namespace

File File::open(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_read(path);
  return {path, descriptor};
}

File File::create(const fs::path& path) { return {path, open_for_writing(path, O_TRUNC)}; }

File File::update(const fs::path& path) { return {path, open_for_writing(path, 0)}; }

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_to_read(path_);
  return status.st_size;
}

void File::read_at(int64_t offset, void* data, size_t bytes) const {
  for (auto* next = static_cast<char*>(data); bytes > 0;) {
    const ssize_t got = pread(descriptor_, next, std::min(bytes, largest_transfer), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_to_read(path_);
    if (got == 0) {
      throw InputError("{}: the file is truncated: it ends at byte {}, and {} are needed",
                       path_.string(), size(), offset + bytes);
    }
    next += got;
    offset += got;
    bytes -= got;
    heartbeat();
  }
}

void File::write_at(int64_t offset, const void* data, size_t bytes) {
  for (const auto* next = static_cast<const char*>(data); bytes > 0;) {
    const ssize_t put = pwrite(descriptor_, next, std::min(bytes, largest_transfer), offset);
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) fail_to_write(path_);
    next += put;
    offset += put;
    bytes -= put;
    heartbeat();
  }
}

void File::reserve(int64_t bytes) {
  const int code = bytes > 0 ? posix_fallocate(descriptor_, 0, bytes) : 0;
  if (code != 0 && code != EOPNOTSUPP && code != EINVAL) fail_to_write(path_, code);
}

void File::sync_and_close() {
  flush_in_pieces(*this);
  if (fsync(descriptor_) != 0) fail_to_write(path_);
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_to_write(path_);
  heartbeat();
}

std::string read_file(const fs::path& path) {
  const File file = File::open(path);
  // Read to the end instead of trusting the size, which a pipe does not have.
  std::string contents;
  std::array<char, 1 << 16> piece{};
  while (true) {
    const ssize_t got = read(file.descriptor(), piece.data(), piece.size());
    if (got == 0) return contents;
    if (got > 0) contents.append(piece.data(), got);
    if (got < 0 && errno != EINTR) fail_to_read(path);
    if (got > 0) heartbeat();
  }
}

void write_file(const fs::path& path, std::string_view contents) {
  // Not the process id, which jobs on other hosts or in containers may share.
  const fs::path temporary = fmt::format("{}.{}.tmp", path.string(), std::random_device()());
  try {
    File file = File::create(temporary);
    file.write_at(0, contents.data(), contents.size());
    file.sync_and_close();
    rename_durably(temporary, path);
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

void make_folders(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) throw RunError("{}: cannot make the folder: {}", path.string(), failure.message());
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_to_write(to);
  const File folder = File::open(fs::absolute(to).parent_path());
  // Some network file systems cannot sync a folder, and need not.
  if (fsync(folder.descriptor()) != 0 && errno != EINVAL) fail_to_write(to);
}

}  // namespace lockstep
