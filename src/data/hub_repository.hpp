// One revision of a model or a data set on the Hub, and its copy in the cache.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "hub_cache.hpp"
#include "hub_client.hpp"

namespace lockstep {

// "roberta-base" or "FacebookAI/roberta-base".
bool is_hub_name(std::string_view name);

// For what is neither a folder nor such a name.
[[noreturn]] void refuse_as_no_repository(const RepositoryName& repository);

class HubRepository {
 public:
  HubRepository(RepositoryName repository, std::string revision, const HubOptions& options,
                Log& log);

  const std::string& name() const { return repository_.name; }
  const std::string& revision() const { return revision_; }
  const HubCache& cache() const { return cache_; }
  const HubClient& client() const { return client_; }
  bool is_offline() const { return !settings_.offline_by.empty(); }

  // Brings the file into the commit's snapshot. False if the Hub does not have it.
  bool obtain(const std::string& commit, const std::string& file) const;
  void store(const RemoteFile& file) const;

  // Calls `update` unless the network is forbidden. If nothing is `missing` from the cache, it may
  // fail. Otherwise an error gives the command that fills the cache, with `download_flags` if the
  // options have none.
  void refresh(const std::optional<std::string>& missing, const std::string& download_flags,
               const std::function<void(Patience)>& update) const;

 private:
  RepositoryName repository_;
  std::string revision_;
  std::string run_flags_;
  HubSettings settings_;
  HubCache cache_;
  HubClient client_;
  Log& log_;
};

}  // namespace lockstep
