// Weights that never change are kept in a file beside model.h5. A run's checkpoints hold hard links
// to one copy, so each is whole by itself and they can be removed or moved in any order.
#pragma once

#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep {

inline constexpr std::string_view frozen_file_name = "frozen.h5";

// Local. True also if the checkpoint was saved with the file and has lost it.
bool has_frozen_file(const fs::path& folder);

// Local. All of a checkpoint's weights, from one file or both. Verifies no values.
std::unique_ptr<WeightSource> open_checkpoint_weights(const fs::path& folder);

// Collective. Checks the values of all of a checkpoint's weights.
void verify_checkpoint_weights(const Communicator& ranks, const fs::path& folder);

// Collective. Links the file of the run's previous checkpoint into `staged`. Writes a new one if
// that is absent, damaged or of other tensors, or if the file system has no hard links.
void store_frozen_file(const Communicator& ranks, Stream& stream, const fs::path& output_dir,
                       const CheckpointContents& contents, const fs::path& staged);

}  // namespace lockstep
