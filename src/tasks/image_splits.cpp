#include "image_splits.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/tasks/images.hpp"

namespace lockstep {
namespace {

using ListedImages = std::vector<ListedImage>;

// Names often run in the order of class, patient or camera, so the first few are no fair sample.
// Unlike a shuffle, this order stays as it is when a file is added or removed.
void scramble(ListedImages& images, uint64_t seed) {
  std::ranges::stable_sort(images, {},
                           [&](const ListedImage& image) { return hash_bytes(image.name, seed); });
}

// The same share of each class is held out, and each keeps an image to train on.
ListedImages side_of_hold_out(Split split, ListedImages all, double share) {
  scramble(all, 0);
  std::map<std::string, ListedImages> by_class;
  for (ListedImage& image : all) by_class[image.label].push_back(std::move(image));
  ListedImages side;
  for (const auto& [label, images] : by_class) {
    const int64_t wanted = std::lround(share * static_cast<double>(images.size()));
    const auto border = images.begin() + std::min(wanted, std::ssize(images) - 1);
    side.insert(side.end(), split == Split::train ? border : images.begin(),
                split == Split::train ? images.end() : border);
  }
  return side;
}

ImageFolder list_labelled(const fs::path& folder, const ImageOptions& options) {
  ImageFolder listing = list_images(folder, options.label_column);
  if (listing.images.front().label.empty()) {
    throw InputError(
        "{}: its images have no classes; put each class in a folder of its own, or add a "
        "metadata.csv with the columns file_name and {} (--label_column_name names another)",
        folder.string(), options.label_column);
  }
  return listing;
}

}  // namespace

std::vector<std::string> training_classes(const TaskOptions& options) {
  const std::string& folder = options.images.train_dir;
  std::set<std::string> classes;
  for (const ListedImage& image : list_labelled(folder, options.images).images) {
    classes.insert(image.label);
  }
  if (classes.size() < 2) {
    throw InputError("{}: its only class is \"{}\", and a classifier needs at least 2", folder,
                     *classes.begin());
  }
  return {classes.begin(), classes.end()};
}

ImageSplit choose_images(Split split, const TaskOptions& options, Log& log) {
  const ImageOptions& given = options.images;
  const bool is_shared = options.hold_out_validation && split != Split::test;
  fs::path folder = given.train_dir;
  std::optional<int64_t> most = options.max_train_samples;
  if (split != Split::train) {
    if (!is_shared) folder = split == Split::test ? given.test_dir : given.validation_dir;
    most = split == Split::test ? options.max_predict_samples : options.max_eval_samples;
  }
  auto [images, notes] =
      split == Split::test ? list_images(folder, given.label_column) : list_labelled(folder, given);
  if (is_shared && split == Split::train) notes.clear();  // The other side has shown them.
  for (const std::string& note : notes) log.info("note: {}", note);

  if (is_shared) images = side_of_hold_out(split, std::move(images), given.train_val_split);
  if (images.empty()) {
    throw InputError(
        "{}: --train_val_split {} of each class is no image; raise it, or give "
        "--validation_dir",
        folder.string(), given.train_val_split);
  }
  if (most && *most < std::ssize(images)) {
    scramble(images, 1);
    images.resize(*most);
  }
  std::ranges::stable_sort(images, {}, &ListedImage::name);
  return {folder, std::move(images)};
}

}  // namespace lockstep
