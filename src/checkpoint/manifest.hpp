// The record of whose a checkpoint is and what it holds, and the comparison of a folder with it.
#pragma once

#include <string>
#include <vector>

#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep {

struct ListedFile {
  std::string name;
  int64_t size = 0;
  uint32_t crc = 0;  // Of the contents; for a tensor file, of its tensors' names and checksums.

  bool operator==(const ListedFile&) const = default;
};

struct Manifest {
  std::string run_id;
  int64_t step = 0;
  int64_t written = 0;
  bool has_optimizer = false;
  std::vector<ListedFile> files;
};

// The manifest could be read, and is not what was written.
class DamagedManifest : public InputError {
 public:
  using InputError::InputError;
};

void write_manifest(const fs::path& folder, const Manifest& manifest);
Manifest read_manifest(const fs::path& folder);

bool is_tensor_file_name(std::string_view name);

// A file as it is now.
ListedFile list_file(const fs::path& file);

// What a user may do to a checkpoint without damaging it.
enum class FileState : uint8_t { as_saved, edited, deleted };

// Throws an InputError if the file is damaged. Does not read a tensor file's values.
FileState compare_file(const fs::path& folder, const ListedFile& saved);

// Throws an InputError unless the file is valid JSON.
void check_json(const fs::path& file);

}  // namespace lockstep
