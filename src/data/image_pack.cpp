// A pack holds the images back to back, then a line of JSON for each, then where those lines begin.
#include "lockstep/data/image_pack.hpp"

#include <random>

#include "dataset_layout.hpp"
#include "hub_cache.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/data/data_files.hpp"

namespace lockstep {
namespace {

constexpr int pack_version = 1;

struct PackEnding {
  int64_t index_offset = 0;
  uint64_t index_hash = 0;
};

// Reading all the images to hash them would take as long as copying them.
std::string pack_name(const fs::path& source, const ImagePack::Columns& columns) {
  std::string identity = fmt::format("{}\n{}\n{}", pack_version, columns.image, columns.label);
  for (const fs::path& file : files_of(source)) {
    const int64_t size = File::open(file).size();
    identity += fmt::format("\n{} {} {}", fs::canonical(file).string(), size,
                            fs::last_write_time(file).time_since_epoch().count());
  }
  return fmt::format("{:016x}{:016x}.images", hash_bytes(identity), hash_bytes(identity, 1));
}

struct StoredImage {
  std::string bytes;
  std::string name;
};

StoredImage image_in(const Record& row, const std::string& column, const fs::path& folder) {
  if (!row.json().contains(column)) {
    try {
      row.get(column);
    } catch (const InputError& error) {
      throw InputError("{}; --image_column_name names the column of images", error.what());
    }
  }
  const Json& value = row.get(column);
  if (value.is_binary()) return {{value.get_binary().begin(), value.get_binary().end()}};
  if (!value.is_object()) row.fail_on_type(column, value, "an image: bytes, or {bytes, path}");
  const Record image(value, row.place());
  const std::string path = image.find("path") != nullptr ? image.text("path") : "";
  const std::string name = fs::path(path).filename();
  if (const Json* bytes = image.find("bytes")) {
    if (!bytes->is_binary()) image.fail_on_type("bytes", *bytes, "bytes");
    return {{bytes->get_binary().begin(), bytes->get_binary().end()}, name};
  }
  std::error_code unknown;
  if (stays_inside(path) && fs::is_regular_file(folder / path, unknown)) {
    return {read_file(folder / path), name};
  }
  throw InputError(
      "{}: the image has no bytes, and its path \"{}\" is not that of a file within this file's "
      "folder; save_to_disk stores the bytes",
      row.place(), path);
}

void write_pack(const fs::path& source, const ImagePack::Columns& columns, File& out) {
  std::string index;
  int64_t end = 0;
  for (const fs::path& file : files_of(source)) {
    for_each_record(file, [&](const Record& row) {
      const StoredImage image = image_in(row, columns.image, file.parent_path());
      out.write_at(end, image.bytes.data(), image.bytes.size());
      end += std::ssize(image.bytes);
      Json label = Json::object();
      if (const Json* value = row.find(columns.label)) label[columns.label] = *value;
      index += Json::array({image.bytes.size(), image.name, label}).dump() + "\n";
    });
  }
  if (index.empty()) throw InputError("{}: it has no rows", source.string());
  const PackEnding ending{end, hash_bytes(index, end)};
  out.write_at(end, index.data(), index.size());
  out.write_at(end + std::ssize(index), &ending, sizeof ending);
}

// Empty if the pack is damaged.
std::string read_pack_index(const File& pack) {
  PackEnding ending;
  const int64_t end = pack.size() - static_cast<int64_t>(sizeof ending);
  if (end < 0) return "";
  pack.read_at(end, &ending, sizeof ending);
  if (ending.index_offset < 0 || ending.index_offset > end) return "";
  std::string index(end - ending.index_offset, '\0');
  pack.read_at(ending.index_offset, index.data(), index.size());
  return hash_bytes(index, ending.index_offset) == ending.index_hash ? index : "";
}

File temporary_pack(const fs::path& source, const ImagePack::Columns& columns) {
  const fs::path path =
      fs::temp_directory_path() / fmt::format("lockstep-{:x}.images", std::random_device()());
  File out = File::create(path);
  fs::remove(path);
  write_pack(source, columns, out);
  return out;
}

File kept_pack(const fs::path& source, const ImagePack::Columns& columns, const fs::path& cache,
               Log& log) {
  const fs::path path = cache / pack_name(source, columns);
  const auto is_whole = [&] {
    return is_there(path) && !read_pack_index(File::open(path)).empty();
  };
  if (is_whole()) return File::open(path);
  const std::string work =
      fmt::format("copying the images of {} to {}", source.string(), path.string());
  const DownloadLock lock(path.string() + ".lock", path.string() + ".incomplete", work, log);
  if (is_whole()) return File::open(path);
  log.info("{}", work);
  const fs::path partial = lock.partial_file();
  try {
    File out = File::create(partial);
    write_pack(source, columns, out);
    out.sync_and_close();
    rename_durably(partial, path);
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
  return File::open(path);
}

File open_pack(const fs::path& source, const ImagePack::Columns& columns, const fs::path& cache,
               Log& log) {
  try {
    if (!cache.empty()) return kept_pack(source, columns, cache, log);
  } catch (const RunError& error) {
    log.warn("{}; each rank copies the images to a temporary file instead", error.what());
  }
  return temporary_pack(source, columns);
}

}  // namespace

ImagePack::ImagePack(const fs::path& source, const Columns& columns, const fs::path& cache,
                     Log& log)
    : source_(source), file_(open_pack(source, columns, cache, log)) {}

void ImagePack::list(const Visitor& visit) const {
  const std::string index = read_pack_index(file_);
  int64_t offset = 0;
  int64_t rows = 0;
  for (size_t begin = 0; begin < index.size();) {
    const size_t end = index.find('\n', begin);
    const Json entry = parse_json(std::string_view(index).substr(begin, end - begin), source_);
    const PackedImage image{offset, entry[0].get<int64_t>()};
    visit(image, entry[1].get<std::string>(),
          Record(entry[2], fmt::format("{}, row {}", source_, ++rows)));
    offset += image.size;
    begin = end + 1;
  }
}

std::string ImagePack::read(PackedImage image) const {
  std::string bytes(image.size, '\0');
  file_.read_at(image.offset, bytes.data(), bytes.size());
  return bytes;
}

}  // namespace lockstep
