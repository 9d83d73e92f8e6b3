// Writes a file that is a head followed by raw tensors, each rank its own parts, through MPI-IO.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lockstep/checkpoint/stored_values.hpp"
#include "lockstep/checkpoint/tensor_file.hpp"
#include "snapshot_writer.hpp"

namespace lockstep {

struct FileLayout {
  std::string head;
  std::vector<int64_t> offsets;  // Of each tensor.
  int64_t size = 0;
};

// Called on the root, first with zeros for the checksums. Only the head may depend on them.
using LayOut =
    std::function<FileLayout(std::span<const TensorInfo> tensors, std::span<const uint32_t> crcs)>;

// The steps of write_in_parallel(), each collective.
class ParallelWrite {
 public:
  // Reserves the space, and opens the file on every rank.
  ParallelWrite(const Communicator& ranks, const fs::path& path, std::span<const TensorPart> parts,
                LayOut lay_out);

  // Through MPI-IO. Each rank may instead write its share() by itself.
  void write_shares(const Communicator& ranks, Stream& stream);
  FileShare& share() { return share_; }
  // The head comes last, so a file that was cut short is not even recognised.
  void write_head(const Communicator& ranks) const;

 private:
  fs::path path_;
  LayOut lay_out_;
  std::vector<TensorInfo> tensors_;  // On the root.
  FileShare share_;
};

// Collective, with a number of collectives that does not depend on the tensors. The space is
// claimed and agreed before any rank writes, and the file is on disk when this returns.
void write_in_parallel(const Communicator& ranks, Stream& stream, const fs::path& path,
                       std::span<const TensorPart> parts, const LayOut& lay_out);

}  // namespace lockstep
