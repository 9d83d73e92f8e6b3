#include "lockstep/data/mapped_file.hpp"

#include <sys/mman.h>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// It looks first, since opening a pipe waits for a writer.
File open_ordinary_file(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw InputError("{}: this is {}, and a file is needed", path.string(),
                     fs::is_directory(status) ? "a folder" : "a pipe or a device");
  }
  return File::open(path);
}

}  // namespace

MappedFile::MappedFile(const fs::path& path) : MappedFile(open_ordinary_file(path)) {}

MappedFile::MappedFile(File file) : file_(std::move(file)) {
  const auto size = static_cast<size_t>(file_.size());
  if (size == 0) return;
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_.descriptor(), 0);
  if (start == MAP_FAILED) throw RunError("{}: cannot map the file: {}", name(), system_message());
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace lockstep
