// Asks the Hub about one repository's files and downloads them, with retries.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "http.hpp"
#include "hub_cache.hpp"
#include "hub_settings.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json_fwd.hpp"

namespace lockstep {

struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;  // Names the contents. Safe as a file name.
  int64_t size = 0;
};

struct HubAnswer {
  std::optional<RemoteFile> file;
  // Without a file: the Hub has the model and says that it has no such file. Mirrors may not say.
  bool surely_absent = false;
};

// No server answers, as on a compute node.
struct HubUnreachable : RunError {
  using RunError::RunError;
};

enum class Patience : uint8_t { one_quick_try, retries };

class HubClient {
 public:
  HubClient(HubSettings settings, RepositoryName repository, Log& log);

  // The server's address, for messages.
  std::string origin() const { return origin_of(settings_.endpoint); }

  // A refusal is an InputError, and a server that cannot be reached is a RunError.
  HubAnswer look_up(const std::string& revision, const std::string& file, Patience patience) const;

  // The commit that a data set's branch or tag is at.
  std::string commit_of(const std::string& revision, Patience patience) const;
  // Visits the Hub's entry for each file and folder of a data set.
  void list(const std::string& commit, const std::function<void(const Json&)>& visit) const;

  // Completes `partial` from where an earlier attempt left it, and checks the contents.
  void download(const RemoteFile& file, const fs::path& partial) const;

 private:
  std::string address() const;
  HttpRequest request_to(std::string url, Patience patience) const;
  HttpRequest request_for(const std::string& revision, const std::string& file,
                          Patience patience) const;
  // `url` then becomes that of the next page, or empty.
  Json ask(std::string& url, const std::string& revision, Patience patience) const;
  RemoteFile describe(const std::string& file, const HttpReply& reply) const;
  void transfer(const RemoteFile& file, File& out) const;
  // False if another try is of no use.
  bool wait_to_retry(const HttpReply& reply, int failures, const std::string& file) const;
  [[noreturn]] void fail(const HttpReply& reply, const std::string& revision) const;

  HubSettings settings_;
  RepositoryName repository_;
  Log& log_;
};

}  // namespace lockstep
