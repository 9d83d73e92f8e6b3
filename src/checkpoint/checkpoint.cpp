#include "lockstep/checkpoint/checkpoint.hpp"

#include <algorithm>
#include <charconv>

#include "lockstep/checkpoint/file_roles.hpp"
#include "lockstep/checkpoint/frozen_file.hpp"
#include "manifest.hpp"
#include "pending_checkpoint.hpp"
#include "staging.hpp"

namespace lockstep {
namespace {

constexpr std::string_view folder_prefix = "checkpoint-";

// Only the spelling that checkpoint_folder() gives: "checkpoint-5-keep" is the user's own.
std::optional<int64_t> step_in_name(const std::string& name) {
  if (!name.starts_with(folder_prefix)) return std::nullopt;
  int64_t step = -1;
  std::from_chars(name.data() + folder_prefix.size(), name.data() + name.size(), step);
  return step >= 0 && checkpoint_folder({}, step) == name ? std::optional(step) : std::nullopt;
}

void verify_own_weights(const fs::path& folder) {
  verify_tensor_file(folder / model_file_name);
  if (has_frozen_file(folder)) verify_tensor_file(folder / frozen_file_name);
}

}  // namespace

fs::path checkpoint_folder(const fs::path& output_dir, int64_t step) {
  return output_dir / fmt::format("{}{}", folder_prefix, step);
}

SavedCheckpoint save_checkpoint(const Communicator& ranks, Stream& stream,
                                const fs::path& output_dir, const CheckpointContents& contents) {
  PendingCheckpoint pending(ranks, stream, output_dir, contents);
  pending.write([&](std::span<ParallelWrite> files) {
    for (ParallelWrite& file : files) file.write_shares(ranks, stream);
  });
  return pending.publish();
}

bool is_checkpoint(const fs::path& folder) {
  return is_present(folder / manifest_file_name) || is_present(folder / model_file_name) ||
         is_present(folder / optimizer_file_name);
}

CheckpointEntry describe_checkpoint(const fs::path& folder) {
  if (!is_present(folder)) throw InputError("{}: there is no such checkpoint", folder.string());
  const Manifest manifest = read_manifest(folder);
  return {.folder = folder,
          .step = manifest.step,
          .run_id = manifest.run_id,
          .has_optimizer = manifest.has_optimizer && is_present(folder / optimizer_file_name),
          .written = manifest.written};
}

std::vector<CheckpointEntry> list_checkpoints(const fs::path& output_dir) {
  std::vector<CheckpointEntry> checkpoints;
  for (const fs::path& folder : entries_of(output_dir)) {
    const std::optional<int64_t> step = step_in_name(folder.filename());
    if (std::error_code ignored; !step || !fs::is_directory(folder, ignored)) continue;
    const CheckpointEntry unknown{.folder = folder, .step = *step};
    try {
      const CheckpointEntry entry = describe_checkpoint(folder);
      checkpoints.push_back(entry.step == *step ? entry : unknown);
    } catch (const InputError&) {
      checkpoints.push_back(unknown);  // verify_checkpoint() says why.
    }
  }
  std::ranges::sort(checkpoints, {}, &CheckpointEntry::step);
  return checkpoints;
}

std::optional<std::string> verify_checkpoint(const Communicator& ranks, const fs::path& folder) {
  try {
    const std::string also_verify = ranks.agree_on_root([&] {
      const bool has_optimizer = describe_checkpoint(folder).has_optimizer;
      for (const ListedFile& file : read_manifest(folder).files) compare_file(folder, file);
      return std::string(has_optimizer ? optimizer_file_name : "");
    });
    verify_checkpoint_weights(ranks, folder);
    if (!also_verify.empty()) verify_tensor_file(ranks, folder / also_verify);
    return std::nullopt;
  } catch (const AgreedError& error) {
    if (error.exit_code() != exit_bad_input) throw;  // Out of memory says nothing of the files.
    return error.what();
  }
}

void verify_checkpoint(const fs::path& folder) {
  for (const ListedFile& file : read_manifest(folder).files) compare_file(folder, file);
  verify_own_weights(folder);
  if (describe_checkpoint(folder).has_optimizer) verify_tensor_file(folder / optimizer_file_name);
}

void verify_checkpoint_model(const fs::path& folder) {
  for (const ListedFile& file : read_manifest(folder).files) {
    if (file.name == model_file_name || file.name == frozen_file_name ||
        kind_of(file.name) != FileKind::other) {
      compare_file(folder, file);
    }
  }
  verify_own_weights(folder);
}

std::vector<std::string> edited_files(const fs::path& folder) {
  std::vector<std::string> names;
  for (const ListedFile& file : read_manifest(folder).files) {
    if (!is_tensor_file_name(file.name) && compare_file(folder, file) != FileState::as_saved) {
      names.push_back(file.name);
    }
  }
  return names;
}

}  // namespace lockstep
