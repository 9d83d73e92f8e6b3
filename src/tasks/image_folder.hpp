// Lists the images of a folder, with their classes. None is decoded.
#pragma once

#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

struct ListedImage {
  std::string name;   // Its path within the folder.
  std::string label;  // Empty for all of a folder's images, or for none.
};

struct ImageFolder {
  std::vector<ListedImage> images;  // At least one, sorted by name.
  std::vector<std::string> notes;   // On what was skipped.
};

// From its metadata.csv or metadata.jsonl if it has one, and otherwise from its subfolders.
ImageFolder list_images(const fs::path& folder, const std::string& label_column);

}  // namespace lockstep
