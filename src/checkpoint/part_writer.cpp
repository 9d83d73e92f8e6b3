#include "part_writer.hpp"

#include <fcntl.h>

#include <bit>

#include "crc.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/stored_values.hpp"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they are held");

constexpr int64_t piece_count = int64_t{1} << 20;  // Elements; 4 MiB of f32.

Tensor view_of(std::vector<float>& memory, DType dtype, int64_t count) {
  if (std::ssize(memory) < count) memory.resize(count);
  return {memory.data(), dtype, Space::host, 1, count};
}

}  // namespace

uint32_t identity_of(const TensorInfo& info) {
  return crc_of(fmt::format("{} {} {}", info.name, format_shape(info.shape), name_of(info.dtype)));
}

void visit_stored_pieces(Stream& stream, const TensorPart& part, const PieceSink& sink) {
  std::vector<float> copied;
  std::vector<float> converted;
  for (int64_t done = 0; done < part.values.count(); done += piece_count) {
    Tensor piece = part.values.slice({done, std::min(done + piece_count, part.values.count())});
    if (piece.space != Space::host) {
      const Tensor copy = view_of(copied, piece.dtype, piece.count());
      stream.copy(piece, copy);
      stream.synchronize();
      piece = copy;
    }
    if (piece.dtype != part.info.dtype) {
      const Tensor result = view_of(converted, part.info.dtype, piece.count());
      convert_for_saving(part.info.name, piece, result);
      piece = result;
    }
    sink(done * static_cast<int64_t>(size_of(piece.dtype)), {piece.as<char>(), piece.bytes()});
    heartbeat();
  }
}

std::vector<Receipt> write_parts(const File& file, Stream& stream,
                                 std::span<const TensorPart> parts,
                                 std::span<const int64_t> offsets, const PieceSink& write) {
  stream.synchronize();
  fault_point("save");
  std::vector<Receipt> receipts;
  receipts.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [info, first, values] = parts[i];
    Receipt receipt{.first = first, .count = values.count(), .tensor = identity_of(info)};
    const int64_t start = offsets[i] + (first * static_cast<int64_t>(size_of(info.dtype)));
    visit_stored_pieces(stream, parts[i], [&](int64_t offset, std::string_view bytes) {
      write(start + offset, bytes);
      // Sets the disk to work beside the checksums, and keeps the last sync short. An error here
      // shows there.
      if (std::ssize(bytes) >= piece_count) {
        sync_file_range(file.descriptor(), start + offset, std::ssize(bytes),
                        SYNC_FILE_RANGE_WRITE);
      }
      receipt.crc = crc_of(bytes, receipt.crc);
    });
    receipts.push_back(receipt);
  }
  return receipts;
}

}  // namespace lockstep
