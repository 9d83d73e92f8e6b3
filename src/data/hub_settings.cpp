#include "hub_settings.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "http.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep {
namespace {

// The first of the variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, std::string otherwise = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != 0) return value;
  }
  return otherwise;
}

bool is_on(const char* name) {
  const std::string value = variable({name});
  return std::ranges::any_of(
      std::initializer_list{"1", "on", "yes", "true"},
      [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

long seconds_in(const char* name, long otherwise) {
  constexpr long hour = 3600;
  const std::string value = variable({name});
  if (value.empty()) return otherwise;
  char* end = nullptr;
  const long seconds = std::strtol(value.c_str(), &end, 10);
  if (*end != 0 || seconds < 0) {
    throw InputError("{} is \"{}\"; expected a whole number of seconds", name, value);
  }
  return seconds == 0 ? otherwise : std::min(seconds, hour);
}

void read_token(const HubOptions& options, const fs::path& home, HubSettings& settings) {
  std::string token = options.token.reveal();
  settings.token_origin = "--token";
  if (token.empty() && is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return;
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (!token.empty()) break;
    token = variable({name});
    settings.token_origin = name;
  }
  // In a shared HF_HOME the file may be another user's.
  const fs::path file = expand_home(variable({"HF_TOKEN_PATH"}, home / "token"));
  if (token.empty() && access(file.c_str(), R_OK) == 0) {
    token = read_file(file);
    settings.token_origin = file;
  }
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw InputError("the token from {} holds spaces, line breaks or other stray characters",
                     settings.token_origin);
  }
  settings.token = Secret(std::move(token));
}

std::string read_endpoint() {
  std::string endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  const std::string origin = origin_of(endpoint);
  if (!origin.starts_with("https://") && !origin.starts_with("http://")) {
    throw InputError("HF_ENDPOINT is not an address that begins with https:// or http://");
  }
  return endpoint;
}

}  // namespace

HubSettings read_hub_settings(const HubOptions& options) {
  const fs::path home =
      expand_home(variable({"HF_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface"));
  HubSettings settings{
      .cache = expand_home(options.cache_dir.empty()
                               ? variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub")
                               : options.cache_dir),
      .endpoint = read_endpoint(),
      .ca_file = variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
      .ca_folder = variable({"SSL_CERT_DIR"}),
      .lookup_seconds = seconds_in("HF_HUB_ETAG_TIMEOUT", 10),
      .download_seconds = seconds_in("HF_HUB_DOWNLOAD_TIMEOUT", 30),
      .retry_seconds = options.retry_seconds};
  for (const char* name : {"TRANSFORMERS_OFFLINE", "HF_HUB_OFFLINE"}) {
    if (is_on(name)) settings.offline_by = name;
  }
  read_token(options, home, settings);
  return settings;
}

}  // namespace lockstep
