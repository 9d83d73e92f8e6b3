#include "lockstep/report/artifacts.hpp"

#include <algorithm>

#include "lockstep/base/json.hpp"
#include "md5.hpp"

namespace lockstep {
namespace {

// People edit the small files in place, which would change a linked artifact too.
void link_or_copy(const fs::path& from, const fs::path& to) {
  if (from.extension() == ".h5" || from.extension() == ".safetensors") {
    std::error_code cannot_link;
    fs::create_hard_link(from, to, cannot_link);
    if (!cannot_link) return;
  }
  fs::copy_file(from, to);
}

// Empty if it gave up.
std::string md5_of(const fs::path& path, const std::function<bool()>& goes_on) {
  const File file = File::open(path);
  const int64_t size = file.size();
  Md5 sum;
  std::string piece;
  for (int64_t at = 0; at < size; at += std::ssize(piece)) {
    if (at > 0 && !goes_on()) return "";
    piece.resize(std::min<int64_t>(size - at, 4 << 20));
    file.read_at(at, piece.data(), piece.size());
    sum.add(piece);
  }
  return sum.in_base64();
}

Artifact read_list(const fs::path& file) {
  const Json list = read_json_object(file);
  try {
    Artifact artifact{list.at("step"), list.at("epoch"), list.at("final")};
    for (const Json& member : list.at("files")) {
      artifact.members.push_back({member.at("name"), member.at("md5"), member.at("size")});
    }
    return artifact;
  } catch (const Json::exception& error) {
    throw InputError("{}: not an artifact's list of files: {}", file.string(), error.what());
  }
}

}  // namespace

std::string Artifact::label() const {
  return fmt::format("{}-{}", is_final ? "final" : "checkpoint", step);
}

bool Artifact::has_digests() const { return std::ranges::count(members, "", &Member::md5) == 0; }

fs::path ArtifactStore::list_of(const Artifact& artifact) const {
  return folder_ / (artifact.label() + ".json");
}

void ArtifactStore::write_list(const Artifact& artifact) const {
  Json files = Json::array();
  for (const auto& [name, md5, size] : artifact.members) {
    files.push_back({{"name", name}, {"md5", md5}, {"size", size}});
  }
  write_json(list_of(artifact), {{"step", artifact.step},
                                 {"epoch", artifact.epoch},
                                 {"final", artifact.is_final},
                                 {"files", files}});
}

// The list comes last, so an artifact that a kill cut short is not seen.
void ArtifactStore::keep(Artifact artifact, const std::vector<fs::path>& files) const {
  if (fs::exists(list_of(artifact))) return;
  const fs::path folder = folder_of(artifact);
  fs::remove_all(folder);
  make_folders(folder);
  try {
    for (const fs::path& file : files) {
      link_or_copy(file, folder / file.filename());
      artifact.members.push_back({file.filename(), "", static_cast<int64_t>(fs::file_size(file))});
    }
    std::ranges::sort(artifact.members, {}, &Artifact::Member::name);
    write_list(artifact);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
}

std::vector<Artifact> ArtifactStore::listed() const {
  std::vector<Artifact> artifacts;
  if (!fs::exists(folder_)) return artifacts;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (file.extension() == ".json") artifacts.push_back(read_list(file));
  }
  std::ranges::sort(artifacts, {}, [](const Artifact& artifact) {
    return std::pair(artifact.step, artifact.is_final);
  });
  return artifacts;
}

void ArtifactStore::forget_after(int64_t step) const {
  for (const Artifact& artifact : listed()) {
    if (artifact.step <= step) continue;
    fs::remove(list_of(artifact));
    release(artifact);
  }
}

std::vector<Artifact> ArtifactStore::waiting() const {
  std::vector<Artifact> artifacts = listed();
  std::erase_if(artifacts, [&](const Artifact& artifact) {
    return std::ranges::any_of(artifact.members, [&](const Artifact::Member& member) {
      return !fs::exists(folder_of(artifact) / member.name);
    });
  });
  return artifacts;
}

void ArtifactStore::add_digests(Artifact& artifact, const std::function<bool()>& goes_on) const {
  if (artifact.has_digests()) return;
  for (Artifact::Member& member : artifact.members) {
    member.md5 = md5_of(folder_of(artifact) / member.name, goes_on);
    if (member.md5.empty()) return;
  }
  write_list(artifact);
}

}  // namespace lockstep
