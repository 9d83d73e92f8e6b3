// Saves, finds and verifies the checkpoint-N folders of an output folder.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/checkpoint/tensor_file.hpp"

namespace lockstep {

inline constexpr std::string_view model_file_name = "model.h5";
inline constexpr std::string_view optimizer_file_name = "optimizer.h5";
inline constexpr std::string_view trainer_state_file_name = "trainer_state.json";
inline constexpr std::string_view engine_state_file_name = "lockstep_state.json";
inline constexpr std::string_view manifest_file_name = "lockstep_manifest.json";

struct NamedFile {
  std::string name;
  std::string contents;
};

struct CheckpointContents {
  std::string run_id;
  int64_t step = 0;
  std::vector<TensorPart> model;
  // "<weight>.exp_avg" and so on. Empty for an optimizer without state; absent for model-only.
  std::optional<std::vector<TensorPart>> optimizer;
  std::vector<NamedFile> files;  // Only the root's are written.
  // Weights that stay the same throughout the run, and are not in `model`. The run's checkpoints
  // share one file of them.
  std::vector<TensorPart> frozen;
};

struct SavedCheckpoint {
  fs::path folder;
  // Where another run's checkpoint of the same name now is. The user should be told.
  std::optional<fs::path> moved_aside;
};

struct CheckpointEntry {
  fs::path folder;
  int64_t step = 0;
  // Absent if the manifest is missing, damaged, of a newer format or for another step.
  std::optional<std::string> run_id;
  bool has_optimizer = false;  // False also once the user has deleted optimizer.h5.
  int64_t written = 0;         // Nanoseconds since 1970, from the manifest; 0 without one.
};

// output_dir/checkpoint-STEP
fs::path checkpoint_folder(const fs::path& output_dir, int64_t step);

// Collective; throws only AgreedError. The folder appears whole or not at all, and a failure leaves
// every earlier checkpoint as it was.
SavedCheckpoint save_checkpoint(const Communicator& ranks, Stream& stream,
                                const fs::path& output_dir, const CheckpointContents& contents);

// Local. Every checkpoint-N folder, whoever wrote it, by rising step. Verifies nothing.
std::vector<CheckpointEntry> list_checkpoints(const fs::path& output_dir);

// Local. Whether Lockstep wrote this folder as a checkpoint, however damaged it is now.
bool is_checkpoint(const fs::path& folder);

// Local. The entry of one checkpoint, whatever its folder is called; InputError if it is none.
CheckpointEntry describe_checkpoint(const fs::path& folder);

// Collective. What is wrong with the checkpoint, in the same words on every rank. A deleted
// optimizer.h5 is not damage, and nor is an edit of the config or the tokenizer.
std::optional<std::string> verify_checkpoint(const Communicator& ranks, const fs::path& folder);

// Local; both throw an InputError that names the damage. The second does not read what only
// resuming needs.
void verify_checkpoint(const fs::path& folder);
void verify_checkpoint_model(const fs::path& folder);

// Local. The config and tokenizer files that differ from what was saved.
std::vector<std::string> edited_files(const fs::path& folder);

// Local, for the holder of the OutputLock. Clears up after a job that was killed while it saved or
// removed a checkpoint.
void remove_stale_staging(const fs::path& output_dir);

}  // namespace lockstep
