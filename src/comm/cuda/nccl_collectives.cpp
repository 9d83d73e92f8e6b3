// Collectives on GPU tensors, through NCCL.
#include <cstring>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "lockstep/comm/collectives.hpp"
#include "nccl.hpp"

namespace lockstep {
namespace {

void check_on_gpu(const Tensor& values) {
  if (values.space != Space::cuda) throw RunError("NCCL collectives need tensors in GPU memory");
}

void check_summable(const Tensor& values) {
  check_on_gpu(values);
  if (values.dtype != DType::f32) {
    throw RunError("reduce_scatter sums f32 values, not {}", name_of(values.dtype));
  }
}

// A lone rank's shard is the whole tensor, so it has nothing to exchange and needs no NCCL.
class LoneCollectives final : public Collectives {
 public:
  explicit LoneCollectives(Stream& stream) : stream_(stream) {}

  void reduce_scatter(const Tensor& values) override { check_summable(values); }
  void all_gather(const Tensor& values) override { check_on_gpu(values); }
  void wait() override { stream_.synchronize(); }

 private:
  Stream& stream_;
};

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(const Communicator& ranks, Stream& stream, Nccl nccl)
      : ranks_(ranks), stream_(stream), nccl_(std::move(nccl)) {
    ncclUniqueId id{};
    const std::string shared = ranks.agree_on_root([&] {
      nccl_.check(nccl_.get_unique_id(&id), "start");
      return std::string(id.internal, sizeof id.internal);
    });
    std::memcpy(id.internal, shared.data(), sizeof id.internal);
    nccl_.check(nccl_.init_rank(&comm_, ranks.size(), id, ranks.rank()), "connect the ranks");
  }

  // Destroying waits for the collectives in flight, which after a failure may never end.
  ~NcclCollectives() override {
    if (std::uncaught_exceptions() > 0) abort();
    if (comm_ != nullptr) nccl_.destroy(comm_);
  }

  void reduce_scatter(const Tensor& values) override {
    check_summable(values);
    exchange(
        values, "sum over the ranks",
        [&](const Tensor& mine) {
          return nccl_.reduce_scatter(values.data, mine.data, mine.count(), ncclFloat32, ncclSum,
                                      comm_, native());
        },
        [&](const Tensor& shard, int owner) {
          return nccl_.reduce(shard.data, shard.data, shard.count(), ncclFloat32, ncclSum, owner,
                              comm_, native());
        });
  }

  void all_gather(const Tensor& values) override {
    check_on_gpu(values);
    exchange(
        values, "gather from the ranks",
        [&](const Tensor& mine) {
          return nccl_.all_gather(mine.data, values.data, mine.bytes(), ncclUint8, comm_, native());
        },
        [&](const Tensor& shard, int owner) {
          return nccl_.broadcast(shard.data, shard.data, shard.bytes(), ncclUint8, owner, comm_,
                                 native());
        });
  }

  // A collective whose peer is lost spins for ever, so blocking on the stream would hang.
  void wait() override {
    for (bool busy = true; busy; std::this_thread::yield()) {
      busy = cudaStreamQuery(native()) == cudaErrorNotReady;
      if (busy) cudaGetLastError();  // Or the next launch could be blamed for it.
      try {
        const auto lock = lock_live();
        ncclResult_t state = ncclSuccess;
        nccl_.check(nccl_.get_async_error(comm_, &state), "report its state");
        if (state != ncclInProgress) nccl_.check(state, "finish a collective");
      } catch (const RunError&) {
        abort();  // Frees the stream, on which releasing memory waits.
        throw;
      }
    }
    stream_.synchronize();
  }

  void abort() noexcept override {
    const std::scoped_lock lock(mutex_);
    if (comm_ != nullptr) nccl_.abort(std::exchange(comm_, nullptr));
  }

 private:
  cudaStream_t native() const { return static_cast<cudaStream_t>(stream_.native()); }

  // abort() may come from another thread, and frees the communicator.
  std::unique_lock<std::mutex> lock_live() {
    std::unique_lock lock(mutex_);
    if (comm_ == nullptr) throw RunError("the GPU collectives were aborted");
    return lock;
  }

  // NCCL's scatter and gather take only equal shards. Unequal ones go as one group of calls, each
  // rooted at a shard's owner.
  void exchange(const Tensor& values, std::string_view action, const auto& on_equal_shards,
                const auto& on_one_shard) {
    const auto lock = lock_live();
    if (values.count() == 0) return;
    const auto shard = [&](int rank) {
      return values.slice(shard_of(values.count(), rank, ranks_.size()));
    };
    if (values.count() % ranks_.size() == 0) {
      nccl_.check(on_equal_shards(shard(ranks_.rank())), action);
      return;
    }
    nccl_.check(nccl_.group_start(), action);
    ncclResult_t result = ncclSuccess;
    for (int owner = 0; owner < ranks_.size() && result == ncclSuccess; ++owner) {
      if (shard(owner).count() > 0) result = on_one_shard(shard(owner), owner);
    }
    const ncclResult_t ended = nccl_.group_end();
    nccl_.check(result == ncclSuccess ? ended : result, action);
  }

  const Communicator& ranks_;
  Stream& stream_;
  Nccl nccl_;
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(const Communicator& ranks, Stream& stream) {
  if (ranks.size() == 1) return std::make_unique<LoneCollectives>(stream);
  std::optional<Nccl> nccl;
  ranks.agree([&] { nccl.emplace(); });
  return std::make_unique<NcclCollectives>(ranks, stream, std::move(nccl).value());
}

}  // namespace lockstep
