// Where the Hub and its cache are, from the flags and the variables that huggingface_hub reads.
#pragma once

#include <string>

#include "lockstep/data/hub.hpp"

namespace lockstep {

struct HubSettings {
  fs::path cache;
  std::string endpoint;    // Without a final slash.
  std::string offline_by;  // The variable that forbids the network, if one does.
  Secret token;
  std::string token_origin;  // Where the token came from, for messages.
  std::string ca_file;
  std::string ca_folder;
  long lookup_seconds = 0;
  long download_seconds = 0;
  double retry_seconds = 0;
};

HubSettings read_hub_settings(const HubOptions& options);

}  // namespace lockstep
