// The files that torch.save writes: zip archives since PyTorch 1.6, and a row of pickles before.
#pragma once

#include <map>

#include "lockstep/data/mapped_file.hpp"
#include "lockstep/data/pickle.hpp"
#include "lockstep/data/weight_source.hpp"

namespace lockstep {

// Whether a file that begins with these bytes is to be read as torch.save's.
bool looks_like_torch_file(std::string_view start);

class TorchFile {
 public:
  // Reads the pickle, and checks that every storage lies within the file. Reads no tensor's values.
  explicit TorchFile(const fs::path& path);

  PickleValue root() const { return pickle_->root(); }
  const std::shared_ptr<const MappedFile>& file() const { return file_; }
  // Where in the file the storage of this key is.
  Range storage(std::string_view key) const;

 private:
  void read_archive();
  void read_pickles();

  std::shared_ptr<const MappedFile> file_;
  std::optional<Pickle> pickle_;
  std::map<std::string, Range, std::less<>> storages_;
};

}  // namespace lockstep
