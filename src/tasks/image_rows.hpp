// Lists the images of Parquet or Arrow files, with their classes. None is decoded.
#pragma once

#include "image_folder.hpp"
#include "lockstep/tasks/options.hpp"

namespace lockstep {

// Each is named by its row's number, so they sort in the rows' order.
ImageFolder list_image_rows(const fs::path& source, const TaskOptions& options, Log& log);

// In the order that the files declare, or else sorted as text. Empty if no row has one.
std::vector<std::string> classes_of_image_rows(const fs::path& source, const ImageOptions& options);

}  // namespace lockstep
