// Collectives on host tensors, as exchanges between pairs of ranks. MPI's own reduce-scatter is
// several times slower on large tensors, and allocates more than the tensor's size.
#include <vector>

#include "lockstep/comm/collectives.hpp"
#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {
namespace {

constexpr int exchange_tag = 2;
constexpr int64_t sum_piece = int64_t{1} << 18;     // 1 MiB of f32: still in cache when added.
constexpr int64_t gather_piece = int64_t{1} << 24;  // Keeps a count of bytes within an int.

void add(const float* terms, float* sums, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

class HostCollectives final : public Collectives {
 public:
  explicit HostCollectives(const Communicator& ranks)
      : ranks_(ranks), received_(ranks.size() > 1 ? sum_piece : 0) {}

  void reduce_scatter(const Tensor& values) override {
    if (values.dtype != DType::f32) {
      throw RunError("reduce_scatter sums f32 values, not {}", name_of(values.dtype));
    }
    const Waiting waiting("a reduce-scatter", ranks_.handle().members);
    for_each_exchange(values, sum_piece, [&](Range piece, int to, int from) {
      const Tensor mine = part_of(values, ranks_.rank(), piece);
      exchange(part_of(values, to, piece), to, host_view(received_).slice({0, mine.count()}), from);
      add(received_.data(), mine.as<float>(), mine.count());
    });
  }

  void all_gather(const Tensor& values) override {
    const Waiting waiting("a gather of shards", ranks_.handle().members);
    for_each_exchange(values, gather_piece, [&](Range piece, int to, int from) {
      exchange(part_of(values, ranks_.rank(), piece), to, part_of(values, from, piece), from);
    });
  }

  void transfer(const Transfer& transfer) override {
    const Waiting waiting("a transfer between stages", ranks_.handle().members);
    const auto& [sent, to, received, from] = transfer;
    const Range out{0, to < 0 ? 0 : sent.count()};
    const Range in{0, from < 0 ? 0 : received.count()};
    for (Range piece{0, gather_piece}; piece.begin < std::max(out.end, in.end);
         piece = piece.shifted(gather_piece)) {
      const bool sends = piece.begin < out.end;
      const bool receives = piece.begin < in.end;
      exchange(sent.slice(sends ? piece.within(out) : Range{}), sends ? to : MPI_PROC_NULL,
               received.slice(receives ? piece.within(in) : Range{}),
               receives ? from : MPI_PROC_NULL);
    }
  }

  std::unique_ptr<Collectives> among(const Communicator& ranks) const override {
    return make_host_collectives(ranks);
  }

  void wait() override {}

 private:
  // For each piece of a shard, meets every other rank in a fixed order, so that sums repeat
  // exactly.
  template <class Action>
  void for_each_exchange(const Tensor& values, int64_t piece, Action action) const {
    if (values.space != Space::host) throw RunError("MPI collectives need tensors in host memory");
    const int size = ranks_.size();
    for (int64_t begin = 0; begin < ceil_div(values.count(), size); begin += piece) {
      for (int distance = 1; distance < size; ++distance) {
        action(Range{begin, begin + piece}, (ranks_.rank() + distance) % size,
               (ranks_.rank() + size - distance) % size);
      }
    }
  }

  // `piece` counts from the start of the rank's shard, and is cut off at its end.
  Tensor part_of(const Tensor& values, int rank, Range piece) const {
    const Range shard = shard_of(values.count(), rank, ranks_.size());
    const Range part = piece.shifted(shard.begin).within(shard);
    return values.slice(part.empty() ? Range{} : part);
  }

  void exchange(const Tensor& sent, int to, const Tensor& received, int from) const {
    check_mpi(MPI_Sendrecv(sent.data, static_cast<int>(sent.bytes()), MPI_BYTE, to, exchange_tag,
                           received.data, static_cast<int>(received.bytes()), MPI_BYTE, from,
                           exchange_tag, ranks_.handle().comm, MPI_STATUS_IGNORE),
              "MPI_Sendrecv");
    heartbeat();
  }

  const Communicator& ranks_;
  std::vector<float> received_;
};

}  // namespace

std::unique_ptr<Collectives> make_host_collectives(const Communicator& ranks) {
  return std::make_unique<HostCollectives>(ranks);
}

}  // namespace lockstep
