// A checkpoint under its hidden name, from the reservation of its space to its publication.
#pragma once

#include "lockstep/checkpoint/checkpoint.hpp"
#include "parallel_write.hpp"

namespace lockstep {

// Every call is collective. After an AgreedError from any, nothing of the checkpoint is left.
class PendingCheckpoint {
 public:
  // The frozen weights are stored here and now, since that is seldom more than a link.
  PendingCheckpoint(const Communicator& ranks, Stream& stream, const fs::path& output_dir,
                    CheckpointContents contents);

  // `fill` must write each file's share on every rank.
  void write(const std::function<void(std::span<ParallelWrite>)>& fill);
  SavedCheckpoint publish();

 private:
  void or_discard(const std::function<void()>& work);

  const Communicator& ranks_;
  CheckpointContents contents_;
  fs::path folder_;
  fs::path staged_;
  std::vector<ParallelWrite> files_;
};

}  // namespace lockstep
