#include "hub_listing.hpp"

#include <algorithm>

#include "dataset_layout.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep {
namespace {

Json as_cached(const Json& entry) {
  Json cached{{"size", entry.value("size", Json())}, {"blob_id", entry.value("oid", Json())}};
  if (const auto large = entry.find("lfs"); large != entry.end() && large->is_object()) {
    cached["lfs_sha256"] = large->value("oid", Json());
    cached["lfs_size"] = large->value("size", Json());
  }
  if (entry.contains("xetHash")) cached["xet_hash"] = entry["xetHash"];
  return cached;
}

}  // namespace

HubListing fetch_listing(const HubClient& client, const std::string& commit) {
  HubListing listing;
  Json::object_t entries;
  client.list(commit, [&](const Json& entry) {
    if (entry.is_object() && entry.value("type", Json()) == "directory") return;
    const Json path = entry.is_object() ? entry.value("path", Json()) : Json();
    if (!path.is_string() || !stays_inside(path.get<std::string>())) {
      throw RunError("{} lists a file whose name would lead out of the cache: {:.200}",
                     client.origin(), path.dump());
    }
    listing.files.push_back(path.get<std::string>());
    entries.emplace_back(listing.files.back(), as_cached(entry));  // By key would be quadratic.
  });
  std::sort(listing.files.begin(), listing.files.end());
  listing.text = Json{{"format_version", 1}, {"files", std::move(entries)}}.dump(1);
  return listing;
}

std::optional<HubListing> read_listing(const fs::path& file) {
  if (!is_there(file)) return std::nullopt;
  HubListing listing;
  try {
    const Json stored = read_json_object(file);
    const auto files = stored.find("files");
    if (stored.value("format_version", Json()) != 1 || files == stored.end() ||
        !files->is_object()) {
      return std::nullopt;
    }
    for (const auto& entry : files->items()) {
      if (!stays_inside(entry.key())) return std::nullopt;
      listing.files.push_back(entry.key());
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::sort(listing.files.begin(), listing.files.end());
  return listing;
}

}  // namespace lockstep
