#include "wandb_upload.hpp"

#include <algorithm>
#include <cctype>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/text/utf8.hpp"
#include "run_description.hpp"
#include "shell_command.hpp"

namespace lockstep {
namespace {

// Left to itself, the client writes its logs and caches under HOME and in the working folder.
constexpr const char* sync_command =
    R"(WANDB_DIR="$1" WANDB_CACHE_DIR="${WANDB_CACHE_DIR:-$1/cache}" )"
    R"(WANDB_DATA_DIR="${WANDB_DATA_DIR:-$1/cache}" exec wandb sync)";

constexpr size_t most_bytes_quoted = 500;

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-+:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

std::string last_words(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  text.erase(0, text.size() - std::min(text.size(), most_bytes_quoted));
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text.empty() ? "" : "; it said: " + mended_utf8(text);
}

bool upload(Log& log, const TrainOptions& options, const fs::path& run_file) {
  const double timeout = options.report.wandb_sync_timeout;
  log.info("wandb: uploading, for at most {} s (--wandb_sync_timeout)", timeout);
  const WaitingUnderDeadline waiting("wandb sync", timeout);
  const CommandOutcome outcome = run_shell_command(sync_command, run_file.parent_path(), timeout);
  // The client also exits with 0 when it has no key, or when the server refuses the run.
  if (outcome.failure.empty() && fs::exists(wandb_synced_mark(run_file))) return true;
  log.warn("wandb sync {}{}", outcome.failure.empty() ? "did not upload the run" : outcome.failure,
           last_words(without_secrets(outcome.out + outcome.err, options)));
  return false;
}

}  // namespace

void hand_over_to_wandb(Log& log, const TrainOptions& options, const WandbSettings& settings,
                        const ArtifactStore& artifacts, bool may_upload) {
  const fs::path run_file = fs::absolute(wandb_run_file(settings));
  if (settings.mode == WandbSettings::Mode::online && may_upload &&
      upload(log, options, run_file)) {
    log.info("wandb: uploaded run {}", settings.id);
    return;
  }
  const std::vector<Artifact> waiting = artifacts.waiting();
  int64_t bytes = 0;
  for (const Artifact& artifact : waiting) {
    for (const Artifact::Member& member : artifact.members) bytes += member.size;
  }
  log.info("wandb: to upload the run{}: wandb sync {}",
           waiting.empty()
               ? ""
               : fmt::format(" and its {} ({})", counted(std::ssize(waiting), "artifact"),
                             format_bytes(bytes)),
           shell_word(run_file.parent_path()));
}

}  // namespace lockstep
