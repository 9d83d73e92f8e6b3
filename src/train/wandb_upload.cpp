#include "wandb_upload.hpp"

#include <algorithm>
#include <sstream>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/text/utf8.hpp"
#include "lockstep/train/stopping.hpp"
#include "run_description.hpp"
#include "shell_command.hpp"

namespace lockstep {
namespace {

// Left to itself, the client writes its logs and caches under HOME and in the working folder.
constexpr const char* sync_command =
    R"(WANDB_DIR="$1" WANDB_CACHE_DIR="${WANDB_CACHE_DIR:-$1/cache}" )"
    R"(WANDB_DATA_DIR="${WANDB_DATA_DIR:-$1/cache}" exec wandb sync)";

constexpr size_t most_bytes_quoted = 500;

std::string last_words(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  text.erase(0, text.size() - std::min(text.size(), most_bytes_quoted));
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text.empty() ? "" : "; it said: " + mended_utf8(text);
}

struct ClientLog {
  bool exists = false;  // Older clients write none.
  std::string last_error;
};

ClientLog read_client_log(const fs::path& folder) {
  ClientLog log;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder, absent)) {
    if (!file.filename().string().starts_with("debug-sync")) continue;
    std::istringstream lines(read_file(file));
    for (std::string line; std::getline(lines, line);) {
      const Json entry = Json::parse(line, nullptr, false);
      if (!entry.contains("level")) continue;
      log.exists = true;
      if (entry.at("level") == "ERROR") log.last_error = entry.value("msg", line);
    }
  }
  return log;
}

// The client exits with 0 when it has no key. When the server refuses an artifact it even marks
// the run as synced, and only its log tells.
bool upload(Log& log, const TrainOptions& options, const fs::path& run_file,
            const ArtifactStore& artifacts) {
  const double timeout = options.report.wandb_sync_timeout;
  log.info("wandb: uploading, for at most {} s (--wandb_sync_timeout)", timeout);
  const WaitingUnderDeadline waiting("wandb sync", timeout);
  const fs::path logs = run_file.parent_path() / "wandb" / "logs";
  fs::remove_all(logs);
  const CommandOutcome outcome =
      run_shell_command(sync_command, run_file.parent_path(), timeout, stop_is_requested);
  const auto [has_log, error] = read_client_log(logs);
  if (outcome.failure.empty() && error.empty() && fs::exists(wandb_synced_mark(run_file))) {
    if (has_log) {
      for (const Artifact& artifact : artifacts.waiting()) artifacts.release(artifact);
    }
    return true;
  }
  fs::remove(wandb_synced_mark(run_file));
  log.warn("wandb sync {}{}",
           outcome.failure.empty() ? "did not upload all of the run" : outcome.failure,
           last_words(without_secrets(error.empty() ? outcome.out + outcome.err : error, options)));
  return false;
}

void print_how_to_upload(Log& log, const fs::path& run_file, const ArtifactStore& artifacts) {
  int64_t count = 0;
  int64_t bytes = 0;
  for (const Artifact& artifact : artifacts.waiting()) {
    if (!artifact.has_digests()) {
      log.info("wandb: {} becomes an artifact when the run resumes", artifact.label());
      continue;
    }
    ++count;
    for (const Artifact::Member& member : artifact.members) bytes += member.size;
  }
  if (count > 0) {
    log.info("wandb: keep {} ({}) until it is uploaded", artifacts.folder().string(),
             format_bytes(bytes));
  }
  log.info("wandb: to upload the run{}: wandb sync {}",
           count > 0 ? " and its " + counted(count, "artifact") : "",
           shell_word(run_file.parent_path()));
}

}  // namespace

void hand_over_to_wandb(Log& log, const TrainOptions& options, const WandbSettings& settings,
                        const ArtifactStore& artifacts, bool may_upload) {
  const fs::path run_file = fs::absolute(make_wandb_run_folder(settings));
  if (settings.mode == WandbSettings::Mode::online && may_upload &&
      upload(log, options, run_file, artifacts)) {
    log.info("wandb: uploaded run {}", settings.id);
  } else {
    print_how_to_upload(log, run_file, artifacts);
  }
}

}  // namespace lockstep
