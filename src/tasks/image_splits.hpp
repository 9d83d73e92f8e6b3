// Which images make up a split. The choice follows from their names alone, so that runs with
// different seeds are scored on the same ones.
#pragma once

#include "image_folder.hpp"
#include "lockstep/tasks/task.hpp"

namespace lockstep {

struct ImageSplit {
  fs::path source;  // A folder, or Parquet or Arrow files.
  std::vector<ListedImage> images;
  std::shared_ptr<const ImagePack> pack;  // Null for a folder.

  std::string place_of(const ListedImage& image) const {
    return pack ? source.string() + ", " + image.name : (source / image.name).string();
  }
};

// Notes what it skips. Only a test split may lack labels.
ImageSplit choose_images(Split split, const TaskOptions& options, Log& log);

}  // namespace lockstep
