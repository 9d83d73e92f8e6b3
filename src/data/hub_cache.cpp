#include "hub_cache.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <thread>
#include <utility>

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep {
namespace {

std::string folder_prefix(RepositoryKind kind) {
  return kind == RepositoryKind::model ? "models--" : "datasets--";
}

std::string replaced_once(std::string text, std::string_view old, std::string_view fresh) {
  const size_t at = text.find(old);
  if (at != std::string::npos) text.replace(at, old.size(), fresh);
  return text;
}

std::string folder_name(const RepositoryName& repository) {
  return folder_prefix(repository.kind) + replaced_once(repository.name, "/", "--");
}

File open_lock_file(const fs::path& path) {
  make_folders(path.parent_path());
  // In a shared cache the file may be another user's.
  return is_there(path) && access(path.c_str(), W_OK) != 0 ? File::open(path) : File::update(path);
}

}  // namespace

bool is_commit_hash(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::vector<std::string> cached_namesakes(const fs::path& root, const RepositoryName& repository) {
  const std::string prefix = folder_prefix(repository.kind);
  const std::string ending = "--" + fs::path(repository.name).filename().string();
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(root, ignored)) {
    const std::string folder = entry.path().filename();
    if (folder.starts_with(prefix) && folder.ends_with(ending) &&
        folder != folder_name(repository)) {
      names.push_back(replaced_once(folder.substr(prefix.size()), "--", "/"));
    }
  }
  std::ranges::sort(names);
  return names;
}

HubCache::HubCache(const fs::path& root, const RepositoryName& repository)
    : folder_(root / folder_name(repository)), locks_(root / ".locks" / folder_name(repository)) {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  if (is_commit_hash(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_commit_hash(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path ref = folder_ / "refs" / revision;
  make_folders(ref.parent_path());
  write_file(ref, commit);
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& file) const {
  return is_there(folder_ / ".no_exist" / commit / file);
}

// The mark only saves a request, so a cache that is read-only does without it.
void HubCache::mark_absent(const std::string& commit, const std::string& file) const {
  const fs::path marks = folder_ / ".no_exist" / commit;
  std::error_code ignored;
  fs::create_directories(marks, ignored);
  const std::ofstream mark(marks / file);
}

void HubCache::link(const std::string& commit, const std::string& file,
                    const std::string& etag) const {
  const fs::path name = snapshot(commit) / file;
  if (is_there(name)) return;
  make_folders(name.parent_path());
  std::error_code failure;
  fs::remove(name, failure);  // A link whose blob was deleted.
  fs::create_symlink(blob(etag).lexically_relative(name.parent_path()), name, failure);
  // On a file system without links, huggingface_hub too keeps the file itself in the snapshot.
  if (failure && !is_there(name)) rename_durably(blob(etag), name);
}

DownloadLock::DownloadLock(const fs::path& path, const fs::path& partial, const std::string& work,
                           Log& log)
    : file_(open_lock_file(path)), partial_(partial) {
  if (flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0) return;
  held_ = errno == EWOULDBLOCK;
  if (held_) log.info("waiting for another job that is {}", work);
  // The other job's progress is this one's.
  for (uintmax_t seen = 0; held_ && flock(file_.descriptor(), LOCK_EX | LOCK_NB) != 0;) {
    held_ = errno == EWOULDBLOCK || errno == EINTR;
    std::error_code absent;
    const uintmax_t size = fs::file_size(partial, absent);
    if (std::exchange(seen, size) != size) heartbeat();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

fs::path DownloadLock::partial_file() const {
  if (held_) return partial_;
  return fs::path(partial_).replace_extension(
      fmt::format(".{:x}.incomplete", std::random_device()()));
}

}  // namespace lockstep
