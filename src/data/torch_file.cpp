#include "lockstep/data/torch_file.hpp"

#include <algorithm>

#include "byte_reader.hpp"
#include "lockstep/data/text_file.hpp"
#include "torch_storage.hpp"
#include "zip_directory.hpp"

namespace lockstep {
namespace {

constexpr std::string_view zip_start = "PK\3\4";
constexpr std::string_view pickle_start = "\x80";
constexpr std::string_view pickle_member = "/data.pkl";
constexpr std::string_view torch_magic_number = "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

[[noreturn]] void refuse_big_endian(const MappedFile& file) {
  throw InputError("{}: it was saved on a big-endian machine, which is not supported", file.name());
}

}  // namespace

bool looks_like_torch_file(std::string_view start) {
  return start.starts_with(zip_start) || start.starts_with(pickle_start);
}

TorchFile::TorchFile(const fs::path& path) : file_(std::make_shared<MappedFile>(path)) {
  const std::string_view bytes = file_->bytes();
  if (bytes.starts_with(zip_start)) {
    read_archive();
  } else if (bytes.starts_with(pickle_start)) {
    read_pickles();
  } else {
    refuse_known_non_text(bytes, path);
    throw InputError("{}: {}", path.string(),
                     bytes.empty() ? "the file is empty" : "torch.save did not write this file");
  }
}

// FOLDER/data.pkl, and FOLDER/data/KEY for each storage.
void TorchFile::read_archive() {
  const std::string origin = file_->name();
  const std::string_view bytes = file_->bytes();
  const std::map<std::string, Range> members = read_zip_directory(bytes, origin);
  const auto pickle = std::ranges::find_if(members, [](const auto& member) {
    const std::string& name = member.first;
    return name.ends_with(pickle_member) && name.find('/') == name.size() - pickle_member.size();
  });
  if (pickle == members.end()) {
    throw InputError("{}: this is a zip archive that torch.save did not write; unpack it first",
                     origin);
  }
  const std::string folder = pickle->first.substr(0, pickle->first.find('/') + 1);
  const std::string data = folder + "data/";
  for (const auto& [name, range] : members) {
    if (name.starts_with(data)) storages_[name.substr(data.size())] = range;
    if (name == folder + "byteorder" && bytes.substr(range.begin, range.size()) == "big") {
      refuse_big_endian(*file_);
    }
  }
  pickle_.emplace(bytes.substr(0, pickle->second.end), pickle->second.begin, origin);
}

// A magic number, a version, the machine, the object and the storages' keys; then each storage
// behind its number of elements.
void TorchFile::read_pickles() {
  const std::string origin = file_->name();
  const std::string_view bytes = file_->bytes();
  const Pickle magic(bytes, 0, origin);
  if (!magic.root().is(PickleKind::bytes) || magic.root().bytes() != torch_magic_number) {
    throw InputError("{}: this is a pickle that torch.save did not write", origin);
  }
  const Pickle machine(bytes, Pickle(bytes, magic.end(), origin).end(), origin);
  if (machine.root().at("little_endian").integer() == 0) refuse_big_endian(*file_);
  pickle_.emplace(bytes, machine.end(), origin);

  std::map<std::string_view, int64_t> element_bytes;
  for (const PickleValue& reference : pickle_->references()) {
    if (const auto named = storage_named_by(reference)) {
      element_bytes[named->key] = named->element_bytes;
    }
  }
  const Pickle keys(bytes, pickle_->end(), origin);
  ByteReader in(bytes, origin, keys.end());
  for (int64_t i = 0; i < keys.root().size(); ++i) {
    const auto used = element_bytes.find(keys.root()[i].text());
    const uint64_t count = in.number(8);
    if (used == element_bytes.end() || count > largest_torch_number) {
      throw InputError("{}, byte {}: the file is damaged: a storage belongs to no tensor", origin,
                       in.position());
    }
    const auto begin = static_cast<int64_t>(in.position());
    storages_[std::string(used->first)] = {begin,
                                           begin + std::ssize(in.take(count * used->second))};
    element_bytes.erase(used);
  }
}

Range TorchFile::storage(std::string_view key) const {
  const auto found = storages_.find(key);
  if (found == storages_.end()) {
    throw InputError("{}: the file is damaged: storage {:.40} is missing", file_->name(), key);
  }
  return found->second;
}

}  // namespace lockstep
