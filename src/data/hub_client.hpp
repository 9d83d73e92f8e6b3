// Asks the Hub about one model's files and downloads them, with retries.
#pragma once

#include <optional>
#include <string>

#include "http.hpp"
#include "hub_settings.hpp"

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

enum class Patience : uint8_t { one_quick_try, retries };

class HubClient {
 public:
  HubClient(HubSettings settings, std::string model, Log& log);

  // The server's address, for messages.
  std::string origin() const { return origin_of(settings_.endpoint); }

  // A refusal is an InputError, and a server that cannot be reached is a RunError.
  HubAnswer look_up(const std::string& revision, const std::string& file, Patience patience) const;

  // Completes `partial` from where an earlier attempt left it, and checks the contents.
  void download(const RemoteFile& file, const fs::path& partial) const;

 private:
  HttpRequest request_for(const std::string& revision, const std::string& file) const;
  RemoteFile describe(const std::string& file, const HttpReply& reply) const;
  void transfer(const RemoteFile& file, File& out) const;
  // False if another try is of no use.
  bool wait_to_retry(const HttpReply& reply, int failures, const std::string& file) const;
  [[noreturn]] void fail(const HttpReply& reply, const std::string& revision) const;

  HubSettings settings_;
  std::string model_;
  Log& log_;
};

}  // namespace lockstep
