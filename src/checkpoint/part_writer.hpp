// One rank's share of writing a tensor file. Nothing here calls MPI, so any thread may do it.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/checkpoint/tensor_part.hpp"
#include "lockstep/device/stream.hpp"

namespace lockstep {

// What a rank wrote of one tensor.
struct Receipt {
  int64_t first = 0;
  int64_t count = 0;
  uint32_t crc = 0;
  uint32_t tensor = 0;  // identity_of() it.
};

// Stands for a tensor's name, shape and type.
uint32_t identity_of(const TensorInfo& info);

using PieceSink = std::function<void(int64_t offset, std::string_view bytes)>;

// Hands `sink` the part in pieces, in host memory and in the type that is stored. Offsets count
// from the part's start.
void visit_stored_pieces(Stream& stream, const TensorPart& part, const PieceSink& sink);

// `offsets` says where each whole tensor lies in `file`, and `write` puts bytes there.
std::vector<Receipt> write_parts(const File& file, Stream& stream,
                                 std::span<const TensorPart> parts,
                                 std::span<const int64_t> offsets, const PieceSink& write);

}  // namespace lockstep
