// One repository's part of the Hugging Face cache, laid out as huggingface_hub lays it out.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/base/log.hpp"

namespace lockstep {

enum class RepositoryKind : uint8_t { model, dataset };

struct RepositoryName {
  RepositoryKind kind = RepositoryKind::model;
  std::string name;

  std::string_view noun() const { return kind == RepositoryKind::model ? "model" : "data set"; }
};

bool is_commit_hash(std::string_view text);

// The cached repositories whose names differ from this one only in the owner. The Hub redirects
// roberta-base to FacebookAI/roberta-base, but the cache keeps them apart.
std::vector<std::string> cached_namesakes(const fs::path& root, const RepositoryName& repository);

class HubCache {
 public:
  HubCache(const fs::path& root, const RepositoryName& repository);

  const fs::path& folder() const { return folder_; }
  // A commit's files by name, each a link to the blob with its contents.
  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  fs::path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  fs::path lock(const std::string& etag) const { return locks_ / (etag + ".lock"); }
  // The names of all of a commit's files, whether or not they are in the snapshot.
  fs::path listing(const std::string& commit) const {
    return folder_ / "trees" / (commit + ".json");
  }

  // The commit that a branch or tag led to when it was last looked up.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  bool is_known_absent(const std::string& commit, const std::string& file) const;
  void mark_absent(const std::string& commit, const std::string& file) const;

  void link(const std::string& commit, const std::string& file, const std::string& etag) const;

 private:
  fs::path folder_;
  fs::path locks_;
};

// Keeps other jobs, huggingface_hub's too, from downloading the same blob. Waits for its turn.
class DownloadLock {
 public:
  // `partial` is the file that grows while another job holds the lock. `work` is what that
  // job is then doing: "downloading config.json".
  DownloadLock(const fs::path& path, const fs::path& partial, const std::string& work, Log& log);
  // The file to write. On a file system without locks, each job has its own.
  fs::path partial_file() const;

 private:
  File file_;
  fs::path partial_;
  bool held_ = true;
};

}  // namespace lockstep
