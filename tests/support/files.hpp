// Scratch folders, fixture paths and a way to look at an error's message.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace lockstep::testing {

// A fresh folder that is removed with its contents at the end of the test.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  // Creates the file and its folders, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

// A path in the source tree, such as "tests/text/fixtures/bpe.json".
std::filesystem::path source_path(const std::filesystem::path& relative);

// The message of the InputError that `action` throws; "(no error)" if it throws none.
std::string input_error_of(const std::function<void()>& action);

}  // namespace lockstep::testing
