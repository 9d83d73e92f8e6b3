#include "image_rows.hpp"

#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/data/data_files.hpp"

namespace lockstep {

ImageFolder list_image_rows(const fs::path& source, const TaskOptions& options, Log& log) {
  const ImageOptions& given = options.images;
  const fs::path tokens = options.token_cache.folder;
  ImageFolder listing{.pack = std::make_shared<const ImagePack>(
                          source, ImagePack::Columns{given.image_column, given.label_column},
                          tokens.empty() ? tokens : tokens.parent_path() / "lockstep-images", log)};
  listing.pack->list([&](PackedImage packed, const std::string& name, const Record& row) {
    add_listed_image(listing, {name, "", packed}, row, given.label_column);
  });
  const size_t digits = std::to_string(listing.images.size()).size();
  int64_t number = 0;
  for (ListedImage& image : listing.images) {
    image.name =
        fmt::format("row {:0{}}{}{}", ++number, digits, image.name.empty() ? "" : ", ", image.name);
  }
  return listing;
}

std::vector<std::string> classes_of_image_rows(const fs::path& source,
                                               const ImageOptions& options) {
  std::vector<std::string> declared = declared_classes(source, options.label_column);
  if (!declared.empty()) return declared;
  std::set<std::string> found;
  for_each_record(
      source, [&](const Record& row) { found.insert(class_of_row(row, options.label_column)); });
  found.erase("");
  return {found.begin(), found.end()};
}

}  // namespace lockstep
