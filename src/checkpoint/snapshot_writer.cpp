#include "snapshot_writer.hpp"

#include <cstring>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// Whole floats, so that every part stays aligned.
int64_t floats_for(const TensorPart& part) {
  return ceil_div(part.values.count() * static_cast<int64_t>(size_of(part.info.dtype)), 4);
}

}  // namespace

SnapshotWriter::SnapshotWriter(int64_t bytes)
    : host_(make_host_stream()),
      memory_(*host_, DType::f32, ceil_div(bytes, 4), "the checkpoint's snapshot") {
  host_->zero(memory_.tensor());
}

int64_t SnapshotWriter::bytes_for(std::span<const TensorPart> parts) {
  int64_t floats = 0;
  for (const TensorPart& part : parts) floats += floats_for(part);
  return 4 * floats;
}

void SnapshotWriter::start(Stream& stream, std::vector<FileShare*> shares) {
  stream.synchronize();
  int64_t used = 0;
  for (FileShare* const share : shares) {
    for (TensorPart& part : share->parts) {
      const int64_t end = used + floats_for(part);
      if (end > memory_.tensor().count()) throw std::logic_error("a snapshot outgrew its memory");
      char* const copy = memory_.tensor().slice({used, end}).as<char>();
      visit_stored_pieces(stream, part, [&](int64_t offset, std::string_view bytes) {
        std::memcpy(copy + offset, bytes.data(), bytes.size());
      });
      part.values = {copy, part.info.dtype, Space::host, 1, part.values.count()};
      used = end;
    }
  }
  is_abandoned_ = false;
  thread_ = std::async(std::launch::async, [this, mine = std::move(shares)] {
    for (FileShare* const share : mine) write(*share);
  });
}

bool SnapshotWriter::is_done() const {
  return thread_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void SnapshotWriter::wait() { thread_.get(); }

void SnapshotWriter::abandon() noexcept {
  is_abandoned_ = true;
  thread_ = {};  // Joins.
}

void SnapshotWriter::write(FileShare& share) const {
  File& file = *share.file;
  share.receipts = write_parts(
      file, *host_, share.parts, share.offsets, [&](int64_t offset, std::string_view bytes) {
        if (is_abandoned_) throw RunError("{}: the save was given up", file.path().string());
        file.write_at(offset, bytes.data(), bytes.size());
      });
  file.sync_and_close();
}

}  // namespace lockstep
