// The names of all files of a data set's commit, kept in the cache as huggingface_hub keeps them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hub_client.hpp"

namespace lockstep {

struct HubListing {
  std::vector<std::string> files;  // Sorted. None leads out of a folder.
  std::string text;                // For the cache; empty if it came from there.
};

HubListing fetch_listing(const HubClient& client, const std::string& commit);

// None if the file is not there, is damaged, or is of a later format.
std::optional<HubListing> read_listing(const fs::path& file);

}  // namespace lockstep
