#include "manifest.hpp"

#include <algorithm>

#include "crc.hpp"
#include "hdf5_format.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/checkpoint/file_roles.hpp"
#include "lockstep/checkpoint/frozen_file.hpp"
#include "staging.hpp"

namespace lockstep {
namespace {

// Version 2 is version 1 with a frozen.h5, without which an older reader would find weights
// missing.
constexpr int format_version = 2;

Manifest from_json(const Json& json) {
  Manifest manifest{.run_id = json.at("run_id"),
                    .step = json.at("step"),
                    .written = json.at("written_ns"),
                    .has_optimizer = json.at("has_optimizer")};
  for (const Json& file : json.at("files")) {
    manifest.files.push_back({file.at("name"), file.at("size"), file.at("crc32")});
  }
  return manifest;
}

// Training is resumed from these, so they have to be exactly what was saved.
bool is_state(std::string_view name) {
  return is_tensor_file_name(name) || name == trainer_state_file_name ||
         name == engine_state_file_name;
}

}  // namespace

void write_manifest(const fs::path& folder, const Manifest& manifest) {
  const bool has_frozen =
      std::ranges::count(manifest.files, frozen_file_name, &ListedFile::name) > 0;
  Json json{{"format_version", has_frozen ? format_version : 1},
            {"run_id", manifest.run_id},
            {"step", manifest.step},
            {"written_ns", manifest.written},
            {"has_optimizer", manifest.has_optimizer},
            {"files", Json::array()}};
  for (const ListedFile& file : manifest.files) {
    json["files"].push_back({{"name", file.name}, {"size", file.size}, {"crc32", file.crc}});
  }
  json["crc32"] = crc_of(json.dump());
  write_json(folder / manifest_file_name, json);
}

Manifest read_manifest(const fs::path& folder) {
  const fs::path path = folder / manifest_file_name;
  if (!is_present(path)) {
    throw InputError("{}: incomplete, or not a Lockstep checkpoint: there is no {}",
                     folder.string(), manifest_file_name);
  }
  Json json = Json::parse(read_file(path), nullptr, /*allow_exceptions=*/false);
  try {
    if (const int64_t version = json.at("format_version"); version > format_version) {
      throw InputError(
          "{}: the format is version {}, and this Lockstep reads up to {}; use a newer one",
          path.string(), version, format_version);
    }
    const uint32_t crc = json.at("crc32");
    json.erase("crc32");
    if (crc == crc_of(json.dump())) return from_json(json);
  } catch (const Json::exception&) {
    throw DamagedManifest("{}: the file is damaged: it is not a manifest", path.string());
  }
  throw DamagedManifest("{}: the file is damaged: its checksum does not match", path.string());
}

bool is_tensor_file_name(std::string_view name) {
  return name == model_file_name || name == optimizer_file_name || name == frozen_file_name;
}

ListedFile list_file(const fs::path& file) {
  ListedFile listed{.name = file.filename(), .size = File::open(file).size()};
  if (!is_tensor_file_name(listed.name)) {
    listed.crc = crc_of(read_file(file));
    return listed;
  }
  for (const StoredDataset& stored : read_hdf5_index(file)) {
    listed.crc = crc_of(fmt::format("{} {:08x}\n", stored.info.name, stored.crc), listed.crc);
  }
  return listed;
}

FileState compare_file(const fs::path& folder, const ListedFile& saved) {
  const fs::path path = folder / saved.name;
  if (!is_present(path)) {
    const bool needed = is_state(saved.name) || kind_of(saved.name) == FileKind::config;
    if (!needed || saved.name == optimizer_file_name) return FileState::deleted;
    throw InputError("{}: the file is missing", path.string());
  }
  const ListedFile now = list_file(path);
  if (now == saved) return FileState::as_saved;
  if (now.size != saved.size && (is_state(saved.name) || now.size == 0)) {
    throw InputError("{}: the file has {} bytes, but {} were saved", path.string(), now.size,
                     saved.size);
  }
  if (is_state(saved.name)) {
    throw InputError("{}: {}", path.string(),
                     is_tensor_file_name(saved.name)
                         ? "these are not the tensors that were saved with this checkpoint"
                         : "the file is damaged: its checksum does not match");
  }
  if (path.extension() == ".json") check_json(path);
  return FileState::edited;
}

void check_json(const fs::path& file) {
  // Building the values takes quadratic time for a vocabulary, so it is done only to name a fault.
  if (!Json::accept(read_file(file))) read_json(file);
}

}  // namespace lockstep
