#include "hub_repository.hpp"

#include <algorithm>
#include <cctype>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

std::string checked_revision(std::string revision) {
  if (revision.empty() || revision[0] == '/' || revision.find("..") != std::string::npos) {
    throw InputError("the revision \"{}\" is not a branch, a tag or a commit", revision);
  }
  return revision;
}

// "output/checkpoint-500" is a mistyped path, not a model of the user "output".
void refuse_mistyped_path(const RepositoryName& repository, const HubCache& cache) {
  const fs::path parent = fs::path(repository.name).parent_path();
  std::error_code ignored;
  if (!fs::is_directory(parent, ignored) || is_there(cache.folder())) return;
  throw InputError(
      "{}: no such folder; for the Hub's {} of that name, run where there is no folder \"{}\"",
      repository.name, repository.noun(), parent.string());
}

}  // namespace

bool is_hub_name(std::string_view name) {
  const auto is_word = [](std::string_view word) {
    const auto is_allowed = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    return !word.empty() && word[0] != '.' && std::ranges::all_of(word, is_allowed);
  };
  const size_t slash = name.find('/');
  return is_word(name.substr(0, slash)) &&
         (slash == std::string_view::npos || is_word(name.substr(slash + 1)));
}

void refuse_as_no_repository(const RepositoryName& repository) {
  if (repository.name.find("://") != std::string::npos) {
    throw InputError(
        "give a {} by its name, such as {}, not by its URL", repository.noun(),
        repository.kind == RepositoryKind::model ? "FacebookAI/roberta-base" : "rajpurkar/squad");
  }
  std::error_code failure;
  const bool is_absent = fs::status(repository.name, failure).type() == fs::file_type::not_found;
  throw InputError("{}: {}", repository.name, is_absent ? "no such folder" : failure.message());
}

HubRepository::HubRepository(RepositoryName repository, std::string revision,
                             const HubOptions& options, Log& log)
    : repository_(std::move(repository)),
      revision_(checked_revision(std::move(revision))),
      run_flags_(options.download_flags),
      settings_(read_hub_settings(options)),
      cache_(settings_.cache, repository_),
      client_(settings_, repository_, log),
      log_(log) {
  refuse_mistyped_path(repository_, cache_);
}

bool HubRepository::obtain(const std::string& commit, const std::string& file) const {
  if (is_there(cache_.snapshot(commit) / file)) return true;
  if (cache_.is_known_absent(commit, file)) return false;
  HubAnswer answer = client_.look_up(commit, file, Patience::retries);
  if (answer.surely_absent) cache_.mark_absent(commit, file);
  if (!answer.file) return false;
  answer.file->commit = commit;
  store(*answer.file);
  return true;
}

void HubRepository::store(const RemoteFile& file) const {
  const fs::path name = cache_.snapshot(file.commit) / file.name;
  if (is_there(name)) return;
  const fs::path blob = cache_.blob(file.etag);
  const DownloadLock lock(cache_.lock(file.etag), blob.string() + ".incomplete",
                          "downloading " + file.name, log_);
  if (!is_there(blob) && !is_there(name)) {
    make_folders(blob.parent_path());
    const fs::path partial = lock.partial_file();
    client_.download(file, partial);
    rename_durably(partial, blob);
  }
  cache_.link(file.commit, file.name, file.etag);
}

void HubRepository::refresh(const std::optional<std::string>& missing,
                            const std::string& download_flags,
                            const std::function<void(Patience)>& update) const {
  const auto lack = [&] {
    const std::vector<std::string> namesakes = cached_namesakes(settings_.cache, repository_);
    return fmt::format("{} is not a folder here, and its {} (revision {}) is not in the cache {}{}",
                       name(), missing.value_or(""), revision_, settings_.cache.string(),
                       namesakes.empty() ? "" : ", which has " + join(namesakes, 3));
  };
  // The cache is named, since the variables that chose it may be set only in the job.
  const auto remedy = [&] {
    return fmt::format("On a node that is online, run: lockstep download {} --cache_dir {}",
                       run_flags_.empty() ? download_flags : run_flags_,
                       shell_word(fs::absolute(settings_.cache)));
  };
  if (is_offline()) {
    if (!missing) return;
    throw InputError("{}; {} forbids a download. {}", lack(), settings_.offline_by, remedy());
  }
  try {
    update(missing ? Patience::retries : Patience::one_quick_try);
  } catch (const Error& error) {
    if (missing && error.exit_code() == exit_bad_input) throw;
    if (missing) {
      const bool is_cut_off = dynamic_cast<const HubUnreachable*>(&error) != nullptr;
      throw RunError("{}. The download failed: {}{}", lack(), error.what(),
                     is_cut_off ? ". " + remedy() : "");
    }
    log_.info("using the cached copy of {}: {}", name(), error.what());
  }
}

}  // namespace lockstep
