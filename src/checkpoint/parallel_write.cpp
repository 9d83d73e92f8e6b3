#include "parallel_write.hpp"

#include <cstring>
#include <set>

#include "crc.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/comm/mpi_handle.hpp"
#include "staging.hpp"

namespace lockstep {
namespace {

template <class T>
std::string pack(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::vector<T> unpack(const std::string& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

// Opening, syncing and closing are collective and never throw, so that every rank reaches them.
// Writes are independent: in a collective one, a rank that fails leaves the others waiting.
class SharedFile {
 public:
  SharedFile(const Communicator& ranks, const fs::path& path)
      : path_(path), peers_(ranks.handle().members) {
    const Waiting waiting("a shared file to open", peers_);
    code_ =
        MPI_File_open(ranks.handle().comm, path.c_str(), MPI_MODE_WRONLY, MPI_INFO_NULL, &file_);
  }

  void sync_and_close() {
    const Waiting waiting("a shared file to close", peers_);
    const int synced = MPI_File_sync(file_);
    const int closed = MPI_File_close(&file_);
    code_ = synced != MPI_SUCCESS ? synced : closed;
  }

  // Throws if the last collective call failed on this rank.
  void check() const {
    if (code_ != MPI_SUCCESS) {
      throw RunError("{}: cannot write: {}", path_.string(), mpi_message(code_));
    }
  }

  // On a full disk, Open MPI reports success and a short count.
  bool write_at(int64_t offset, std::string_view bytes) {
    MPI_Status status{};
    int written = 0;
    return MPI_File_write_at(file_, offset, bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE,
                             &status) == MPI_SUCCESS &&
           MPI_Get_count(&status, MPI_BYTE, &written) == MPI_SUCCESS &&
           written == std::ssize(bytes);
  }

 private:
  fs::path path_;
  RankSet peers_;
  MPI_File file_ = MPI_FILE_NULL;
  int code_ = MPI_SUCCESS;
};

void check_parts(std::span<const TensorPart> parts, size_t root_count) {
  if (parts.size() != root_count) {
    throw RunError("this rank saves {} tensors, but rank 0 saves {}", parts.size(), root_count);
  }
  std::set<std::string_view> names;
  for (const auto& [info, first, values] : parts) {
    if (!names.insert(info.name).second) throw RunError("two tensors are named '{}'", info.name);
    if (values.count() == 0) continue;
    if (info.dtype == DType::i32 || values.dtype == DType::i32) {
      throw RunError("tensor '{}' holds integers, which cannot be saved", info.name);
    }
    if (first < 0 || first + values.count() > info.count()) {
      throw RunError("elements {} to {} are outside tensor '{}' of shape {}", first,
                     first + values.count(), info.name, format_shape(info.shape));
    }
  }
}

// The checksum of each whole tensor, provided that the ranks covered it exactly once.
std::vector<uint32_t> combine(std::span<const TensorInfo> tensors,
                              std::span<const std::string> receipts_by_rank) {
  std::vector<uint32_t> crcs(tensors.size());
  std::vector<int64_t> covered(tensors.size());
  for (size_t rank = 0; rank < receipts_by_rank.size(); ++rank) {
    const std::vector<Receipt> receipts = unpack<Receipt>(receipts_by_rank[rank]);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Receipt& receipt = receipts[i];
      if (receipt.tensor != identity_of(tensors[i])) {
        throw RunError("rank {} saves another tensor in place of '{}'", rank, tensors[i].name);
      }
      if (receipt.count == 0) continue;
      if (receipt.first != covered[i]) {
        throw RunError(
            "rank {} saves tensor '{}' from element {}, but the ranks before it end at {}", rank,
            tensors[i].name, receipt.first, covered[i]);
      }
      const auto element = static_cast<int64_t>(size_of(tensors[i].dtype));
      crcs[i] = combine_crcs(crcs[i], receipt.crc, receipt.count * element);
      covered[i] += receipt.count;
    }
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (covered[i] != tensors[i].count()) {
      throw RunError("the ranks save {} of the {} elements of tensor '{}'", covered[i],
                     tensors[i].count(), tensors[i].name);
    }
  }
  return crcs;
}

void create_reserved(const fs::path& path, int64_t size) {
  File file = File::create(path);
  try {
    file.reserve(size);
  } catch (const RunError& error) {
    throw RunError("{} (the file needs {})", error.what(), format_bytes(size));
  }
  // Sets the size where the file system cannot reserve.
  if (size > 0) file.write_at(size - 1, "", 1);
  file.sync_and_close();
}

}  // namespace

ParallelWrite::ParallelWrite(const Communicator& ranks, const fs::path& path,
                             std::span<const TensorPart> parts, LayOut lay_out)
    : path_(path), lay_out_(std::move(lay_out)), share_{.parts = {parts.begin(), parts.end()}} {
  share_.offsets = unpack<int64_t>(ranks.agree_on_root([&] {
    check_parts(parts, parts.size());
    for (const TensorPart& part : parts) tensors_.push_back(part.info);
    const FileLayout layout = lay_out_(tensors_, std::vector<uint32_t>(tensors_.size()));
    create_reserved(path, layout.size);
    return pack(layout.offsets);
  }));

  // MPI_File_open may hang if it fails on some ranks only, so each first opens the file alone.
  ranks.agree([&] {
    check_parts(parts, share_.offsets.size());
    if (!is_present(path)) {
      throw InputError(
          "{}: rank 0 made this file, but it is not here; the output folder must be on "
          "a file system that all ranks share",
          path.string());
    }
    share_.file = std::make_unique<File>(File::update(path));
  });
}

void ParallelWrite::write_shares(const Communicator& ranks, Stream& stream) {
  File& file = *share_.file;
  SharedFile shared(ranks, path_);
  ranks.agree([&] { shared.check(); });
  const auto write = [&](int64_t offset, std::string_view bytes) {
    // MPI does not say why a write fell short. A plain one either succeeds or gives the cause.
    if (!shared.write_at(offset, bytes)) file.write_at(offset, bytes.data(), bytes.size());
  };
  try {
    ranks.agree([&] {
      share_.receipts = write_parts(file, stream, share_.parts, share_.offsets, write);
      file.sync_and_close();  // Before MPI's sync, which gives no heartbeat and names no cause.
    });
  } catch (const AgreedError&) {
    shared.sync_and_close();
    throw;
  }
  shared.sync_and_close();
  ranks.agree([&] { shared.check(); });
}

void ParallelWrite::write_head(const Communicator& ranks) const {
  const std::vector<std::string> receipts = ranks.gather(pack(share_.receipts));
  ranks.agree_on_root([&] {
    const FileLayout layout = lay_out_(tensors_, combine(tensors_, receipts));
    File whole = File::update(path_);
    whole.write_at(0, layout.head.data(), layout.head.size());
    whole.sync_and_close();
    return "";
  });
}

void write_in_parallel(const Communicator& ranks, Stream& stream, const fs::path& path,
                       std::span<const TensorPart> parts, const LayOut& lay_out) {
  ParallelWrite file(ranks, path, parts, lay_out);
  file.write_shares(ranks, stream);
  file.write_head(ranks);
}

}  // namespace lockstep
