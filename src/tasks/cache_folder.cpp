#include "cache_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <random>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep {
namespace {

constexpr std::string_view draft_extension = ".draft";

// A writer adds to its draft all the time. One that loses it tokenizes again, for its run alone.
void remove_abandoned_drafts(const fs::path& folder) {
  const auto abandoned_before = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code failure;
  for (fs::directory_iterator next(folder, failure), end; !failure && next != end;
       next.increment(failure)) {
    if (next->path().extension() != draft_extension) continue;
    std::error_code gone;
    const fs::file_time_type written = next->last_write_time(gone);
    if (!gone && written < abandoned_before) fs::remove(next->path(), gone);
  }
}

fs::path new_draft_beside(const fs::path& entry) {
  make_folders(entry.parent_path());
  remove_abandoned_drafts(entry.parent_path());
  // Not the process id, which jobs on other hosts or in containers may share.
  std::random_device random;
  return fmt::format("{}.{:08x}{:08x}{}", entry.string(), random(), random(), draft_extension);
}

}  // namespace

fs::path token_cache_folder(const std::string& cache_dir) {
  const auto variable_or = [](const char* name, const std::string& otherwise) {
    const std::string value = environment_text(name);
    return value.empty() ? otherwise : value;
  };
  const std::string home =
      variable_or("HF_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  const std::string parent =
      cache_dir.empty() ? variable_or("HF_DATASETS_CACHE", home + "/datasets") : cache_dir;
  return fs::path(expand_home(parent)) / "lockstep-tokens";
}

EntryPlace::EntryPlace(const fs::path& folder, std::string identity)
    : identity_(std::move(identity)),
      path_(folder / fmt::format("{:016x}.tokens", hash_bytes(identity_))) {}

CachedExamples EntryPlace::open(std::string& fault) const {
  // Opening the folder makes an NFS client forget that the entry was not there a moment ago.
  if (DIR* const folder = opendir(path_.parent_path().c_str())) closedir(folder);
  if (!is_there(path_)) return nullptr;
  try {
    auto entry = std::make_shared<const CacheEntry>(path_);
    if (entry->notes().identity != identity_) {
      throw RunError("{}: the file holds other data's tokens", path_.string());
    }
    utimensat(AT_FDCWD, path_.c_str(), nullptr, 0);  // So that cleaning can go by the last use.
    return entry;
  } catch (const Error& error) {
    fault = error.what();
    return nullptr;
  }
}

EntryDraft::EntryDraft(const EntryPlace& place)
    : place_(place), path_(new_draft_beside(place.path())), spool_(File::create(path_)) {}

EntryDraft::~EntryDraft() { unlink(path_.c_str()); }

void EntryDraft::publish(bool overwrite) {
  std::optional<File>& file = spool_.finish();
  if (!file) throw RunError("{}", spool_.trouble());
  const uint64_t checksum = seal_entry(*file);
  file->sync_and_close();
  // Unlike a rename, this fails if another job has been faster.
  if (link(path_.c_str(), place_.path().c_str()) == 0) return;
  std::string fault;
  const CachedExamples earlier = place_.open(fault);
  if (earlier && (!overwrite || earlier->checksum() == checksum)) return;
  rename_durably(path_, place_.path());
}

}  // namespace lockstep
