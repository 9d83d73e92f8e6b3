// What each file of a checkpoint or an output folder is for, in the user's words.
#pragma once

#include <optional>
#include <string_view>

namespace lockstep {

struct FileRole {
  std::string_view purpose;
  std::string_view if_deleted;
};

// Absent for a file that neither Lockstep nor Trainer writes.
std::optional<FileRole> role_of(std::string_view file_name, bool in_checkpoint);

}  // namespace lockstep
