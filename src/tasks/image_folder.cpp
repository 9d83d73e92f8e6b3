#include "image_folder.hpp"

#include <algorithm>
#include <array>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/image/decode.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep {
namespace {

constexpr std::array<std::string_view, 2> metadata_names{"metadata.csv", "metadata.jsonl"};
constexpr int deepest_folder = 16;
constexpr size_t skipped_names_shown = 3;

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// What systems and tools leave behind. macOS's ._cat.jpg is named as an image, and is none.
bool is_hidden(const std::string& name) { return name.starts_with('.') || name == "__MACOSX"; }

// A file that is named as an image counts as one, so that its damage is an error. Only the others
// are opened here: on a parallel file system, a million openings would take long.
bool counts_as_image(const fs::directory_entry& entry) {
  constexpr std::array<std::string_view, 7> extensions{".jpg", ".jpeg", ".png", ".webp",
                                                       ".bmp", ".tif",  ".tiff"};
  const bool is_file = entry.is_regular_file();
  if (is_among(lower_case(entry.path().extension().string()), extensions)) {
    if (is_file) return true;
    throw InputError("{}: it is not a file, or it is a link to nothing", entry.path().string());
  }
  if (!is_file) return false;
  const File file = File::open(entry.path());
  std::string start(std::min<size_t>(file.size(), image_signature_bytes), '\0');
  file.read_at(0, start.data(), start.size());
  return begins_as_image(start);
}

struct FoundFiles {
  std::vector<std::string> images;
  std::vector<std::string> others;
};

void find_files(const fs::path& folder, const std::string& prefix, int depth, FoundFiles& found) {
  if (depth > deepest_folder) {
    throw InputError("{}: folders are nested more than {} deep here; does a link lead in a circle?",
                     folder.string(), deepest_folder);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (is_hidden(name)) {
      found.others.push_back(prefix + name);
    } else if (entry.is_directory()) {
      find_files(entry.path(), prefix + name + "/", depth + 1, found);
    } else if (is_among(name, metadata_names)) {
      throw InputError("{}: a metadata file is read only at the top of the folder that is given",
                       entry.path().string());
    } else {
      (counts_as_image(entry) ? found.images : found.others).push_back(prefix + name);
    }
  }
}

void note_skipped(ImageFolder& listing, const fs::path& folder, std::vector<std::string> names,
                  std::string_view why) {
  if (names.empty()) return;
  std::ranges::sort(names);
  listing.notes.push_back(fmt::format("{}: skipped {}, {}: {}", folder.string(),
                                      counted(std::ssize(names), "file"), why,
                                      join(names, skipped_names_shown)));
}

ImageFolder from_subfolders(const fs::path& folder) {
  FoundFiles found;
  find_files(folder, "", 0, found);
  const auto has_class = [](const std::string& name) { return name.find('/') != name.npos; };
  const bool has_classes = std::ranges::any_of(found.images, has_class);
  ImageFolder listing;
  std::vector<std::string> loose;
  for (const std::string& name : found.images) {
    if (has_classes && !has_class(name)) {
      loose.push_back(name);
      continue;
    }
    if (name.starts_with("train/") && std::ranges::count(name, '/') > 1 &&
        std::ranges::any_of(std::array{"test", "val", "valid", "validation"},
                            [&](const char* split) { return fs::exists(folder / split); })) {
      throw InputError("{}: its folders are splits, not classes; give one of them, such as {}",
                       folder.string(), (folder / "train").string());
    }
    listing.images.push_back(
        {name, has_classes ? mended_utf8(name.substr(0, name.find('/'))) : ""});
  }
  note_skipped(listing, folder, found.others, fmt::format("hidden or not {}", image_formats));
  note_skipped(listing, folder, loose, "in no class's folder");
  return listing;
}

ImageFolder from_metadata(const fs::path& file, const std::string& label_column) {
  ImageFolder listing;
  for_each_record(file, [&](const Record& row) {
    ListedImage image{python_text::strip(row.text("file_name"))};
    std::ranges::replace(image.name, '\\', '/');  // As datasets reads a file from Windows.
    if (!fs::is_regular_file(file.parent_path() / image.name)) {
      throw InputError("{}: there is no file {}", row.place(),
                       (file.parent_path() / image.name).string());
    }
    add_listed_image(listing, std::move(image), row, label_column);
  });
  return listing;
}

ImageFolder list_unsorted(const fs::path& folder, const std::string& label_column) {
  if (!fs::is_directory(folder)) {
    throw InputError("{}: {}", folder.string(),
                     fs::exists(folder) ? "this is a file; give the folder of images, unpacked"
                                        : "no such folder");
  }
  std::vector<std::string> metadata;
  for (const std::string_view name : metadata_names) {
    if (fs::exists(folder / name)) metadata.emplace_back(name);
  }
  if (metadata.size() > 1) throw InputError("{}: keep one of {}", folder.string(), join(metadata));
  return metadata.empty() ? from_subfolders(folder)
                          : from_metadata(folder / metadata.front(), label_column);
}

}  // namespace

std::string class_of_row(const Record& row, const std::string& label_column) {
  const Json* const label = row.find(label_column);
  if (label == nullptr) return "";
  if (label->is_string()) return python_text::strip(label->get<std::string>());
  if (label->is_number_integer() || label->is_boolean()) return label->dump();
  row.fail_on_type(label_column, *label, "one class: a name or a whole number");
}

void add_listed_image(ImageFolder& listing, ListedImage image, const Record& row,
                      const std::string& label_column) {
  image.label = class_of_row(row, label_column);
  if (!listing.images.empty() && listing.images.front().label.empty() != image.label.empty()) {
    throw InputError("{}: some rows have a \"{}\" and some have none", row.place(), label_column);
  }
  listing.images.push_back(std::move(image));
}

ImageFolder list_images(const fs::path& folder, const std::string& label_column) {
  ImageFolder listing;
  try {
    listing = list_unsorted(folder, label_column);
  } catch (const fs::filesystem_error& error) {
    throw InputError("{}: {}", error.path1().string(), error.code().message());
  }
  if (listing.images.empty()) {
    throw InputError("{}: it holds no images ({})", folder.string(), image_formats);
  }
  std::ranges::stable_sort(listing.images, {}, &ListedImage::name);
  return listing;
}

}  // namespace lockstep
