// A copy of a rank's tensors in host memory, and the thread that writes it. It never calls MPI.
#pragma once

#include <atomic>
#include <future>
#include <memory>

#include "lockstep/device/buffer.hpp"
#include "part_writer.hpp"

namespace lockstep {

// A rank's share of one file whose space is reserved.
struct FileShare {
  std::unique_ptr<File> file;
  std::vector<TensorPart> parts;
  std::vector<int64_t> offsets;
  std::vector<Receipt> receipts;  // Once it is written.
};

class SnapshotWriter {
 public:
  // Takes the memory now, so that no save waits for it.
  explicit SnapshotWriter(int64_t bytes);
  ~SnapshotWriter() { abandon(); }
  SnapshotWriter(const SnapshotWriter&) = delete;
  SnapshotWriter& operator=(const SnapshotWriter&) = delete;

  static int64_t bytes_for(std::span<const TensorPart> parts);

  // Returns once the values are copied. The shares are the thread's until wait() or abandon().
  void start(Stream& stream, std::vector<FileShare*> shares);
  bool is_done() const;
  // The files are then synced and closed. Throws what the thread threw.
  void wait();
  // Ends the thread after the piece that it is writing.
  void abandon() noexcept;

 private:
  void write(FileShare& share) const;

  std::unique_ptr<Stream> host_;
  Buffer memory_;
  std::atomic<bool> is_abandoned_ = false;
  std::future<void> thread_;
};

}  // namespace lockstep
