#include "lockstep/checkpoint/background_saver.hpp"

#include <array>

#include "pending_checkpoint.hpp"

namespace lockstep {

BackgroundSaver::BackgroundSaver(const Communicator& ranks, const CheckpointContents& like)
    : ranks_(ranks),
      writer_(std::make_unique<SnapshotWriter>(
          SnapshotWriter::bytes_for(like.model) +
          (like.optimizer ? SnapshotWriter::bytes_for(*like.optimizer) : 0))) {}

BackgroundSaver::~BackgroundSaver() = default;

void BackgroundSaver::begin(Stream& stream, const fs::path& output_dir,
                            CheckpointContents contents) {
  auto pending =
      std::make_unique<PendingCheckpoint>(ranks_, stream, output_dir, std::move(contents));
  pending->write([&](std::span<ParallelWrite> files) {
    std::vector<FileShare*> shares;
    for (ParallelWrite& file : files) shares.push_back(&file.share());
    try {
      ranks_.agree([&] { writer_->start(stream, shares); });
    } catch (...) {
      writer_->abandon();
      throw;
    }
  });
  pending_ = std::move(pending);
}

bool BackgroundSaver::is_written() const {
  std::array writing{writer_->is_done() ? 0.0 : 1.0};
  ranks_.sum(writing);
  return writing[0] == 0;
}

SavedCheckpoint BackgroundSaver::finish() {
  const std::unique_ptr<PendingCheckpoint> pending = std::move(pending_);
  pending->write([&](std::span<ParallelWrite>) { ranks_.agree([&] { writer_->wait(); }); });
  return pending->publish();
}

}  // namespace lockstep
