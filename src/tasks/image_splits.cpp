#include "image_splits.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "image_rows.hpp"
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

// Rows of Parquet or Arrow files stand in for a folder that is not given.
struct ImageSource {
  std::string name;
  bool is_folder;
};

ImageSource image_source(Split split, const TaskOptions& options) {
  const auto either = [](const std::string& folder, const std::string& file) {
    return folder.empty() ? ImageSource{file, false} : ImageSource{folder, true};
  };
  const ImageOptions& images = options.images;
  if (split == Split::train) return either(images.train_dir, options.train_file);
  if (split == Split::test) return either(images.test_dir, options.test_file);
  return either(images.validation_dir, options.validation_file);
}

[[noreturn]] void fail_without_classes(const ImageSource& source, const ImageOptions& options) {
  throw InputError("{}: its images have no classes; {} {} (--label_column_name names another)",
                   source.name,
                   source.is_folder ? "put each class in a folder of its own, or add a "
                                      "metadata.csv with the columns file_name and"
                                    : "no row has a value in the column",
                   options.label_column);
}

std::vector<std::string> classes_of_folder(const fs::path& folder, const ImageOptions& options) {
  std::set<std::string> classes;
  for (const ListedImage& image : list_images(folder, options.label_column).images) {
    if (!image.label.empty()) classes.insert(image.label);
  }
  return {classes.begin(), classes.end()};
}

}  // namespace

std::vector<std::string> training_classes(const TaskOptions& options) {
  const ImageSource source = image_source(Split::train, options);
  std::vector<std::string> classes =
      (source.is_folder ? classes_of_folder : classes_of_image_rows)(source.name, options.images);
  if (classes.empty()) fail_without_classes(source, options.images);
  if (classes.size() < 2) {
    throw InputError("{}: its only class is \"{}\", and a classifier needs at least 2", source.name,
                     classes.front());
  }
  return classes;
}

ImageSplit choose_images(Split split, const TaskOptions& options, Log& log) {
  const ImageOptions& given = options.images;
  const bool is_shared = options.hold_out_validation && split != Split::test;
  const ImageSource source = image_source(is_shared ? Split::train : split, options);
  std::optional<int64_t> most = options.max_train_samples;
  if (split != Split::train) {
    most = split == Split::test ? options.max_predict_samples : options.max_eval_samples;
  }
  auto [images, notes, pack] = source.is_folder ? list_images(source.name, given.label_column)
                                                : list_image_rows(source.name, options, log);
  if (split != Split::test && images.front().label.empty()) fail_without_classes(source, given);
  if (is_shared && split == Split::train) notes.clear();  // The other side has shown them.
  for (const std::string& note : notes) log.info("note: {}", note);

  if (is_shared) images = side_of_hold_out(split, std::move(images), given.train_val_split);
  if (images.empty()) {
    throw InputError(
        "{}: --train_val_split {} of each class is no image; raise it, or give "
        "--validation_dir",
        source.name, given.train_val_split);
  }
  if (most && *most < std::ssize(images)) {
    scramble(images, 1);
    images.resize(*most);
  }
  std::ranges::stable_sort(images, {}, &ListedImage::name);
  return {source.name, std::move(images), std::move(pack)};
}

}  // namespace lockstep
