// Saves checkpoints from a snapshot, so that training waits only for the copy.
#pragma once

#include <memory>

#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep {

class PendingCheckpoint;
class SnapshotWriter;

// One checkpoint at a time, with the bytes and the promises of save_checkpoint(). One that is still
// pending when the saver ends is given up, and never appears.
class BackgroundSaver {
 public:
  // Local. Takes the memory for contents like these.
  BackgroundSaver(const Communicator& ranks, const CheckpointContents& like);
  ~BackgroundSaver();
  BackgroundSaver(const BackgroundSaver&) = delete;
  BackgroundSaver& operator=(const BackgroundSaver&) = delete;

  bool is_pending() const { return pending_ != nullptr; }

  // These are collective, and throw only AgreedError. After the first, the tensors may change.
  void begin(Stream& stream, const fs::path& output_dir, CheckpointContents contents);
  // Whether finish() would not have to wait for any rank's thread.
  bool is_written() const;
  SavedCheckpoint finish();

 private:
  const Communicator& ranks_;
  std::unique_ptr<PendingCheckpoint> pending_;
  std::unique_ptr<SnapshotWriter> writer_;  // Ends first: its thread uses the pending files.
};

}  // namespace lockstep
