// Lists the images of a folder, with their classes. None is decoded.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lockstep/data/image_pack.hpp"

namespace lockstep {

struct ListedImage {
  std::string name;    // Its path within the folder.
  std::string label;   // Empty for all of a folder's images, or for none.
  PackedImage packed;  // If it is in a pack.
};

struct ImageFolder {
  std::vector<ListedImage> images;        // At least one, sorted by name.
  std::vector<std::string> notes;         // On what was skipped.
  std::shared_ptr<const ImagePack> pack;  // Null if the images are files.
};

// Empty if the row has none.
std::string class_of_row(const Record& row, const std::string& label_column);
// Gives `image` its row's class. Either all rows have one or none has.
void add_listed_image(ImageFolder& listing, ListedImage image, const Record& row,
                      const std::string& label_column);

// From its metadata.csv or metadata.jsonl if it has one, and otherwise from its subfolders.
ImageFolder list_images(const fs::path& folder, const std::string& label_column);

}  // namespace lockstep
