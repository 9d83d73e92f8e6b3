#include "nccl_communicator.hpp"

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <utility>

#include "../mpi_progress.hpp"
#include "lockstep/base/activity.hpp"

namespace lockstep {
namespace {

constexpr std::string_view finishing = "finish a collective";
constexpr std::chrono::milliseconds watch_period{200};

ncclUniqueId shared_id(const Nccl& nccl, const Communicator& ranks) {
  ncclUniqueId id{};
  const std::string bytes = ranks.agree_on_root([&] {
    const ncclResult_t result = nccl.get_unique_id(&id);
    if (result != ncclSuccess) throw RunError("{}", nccl.describe_failure(result, "start"));
    return std::string(id.internal, sizeof id.internal);
  });
  std::memcpy(id.internal, bytes.data(), sizeof id.internal);
  return id;
}

}  // namespace

void NcclFailure::record(std::string message) {
  const std::scoped_lock lock(mutex_);
  if (message_.empty()) message_ = std::move(message);
}

std::string NcclFailure::message() const {
  const std::scoped_lock lock(mutex_);
  return message_;
}

NcclCommunicator::~NcclCommunicator() {
  const std::scoped_lock lock(mutex_);
  give_up();
}

void NcclCommunicator::connect() {
  constexpr std::string_view action = "connect the ranks";
  const ncclUniqueId id = shared_id(nccl_, ranks_);
  const Waiting waiting("NCCL to connect", ranks_.handle().members);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  {
    const std::scoped_lock lock(mutex_);
    give_up_if_failed(nccl_.init_rank(&comm_, ranks_.size(), id, ranks_.rank(), &config), action);
  }
  await(action);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void NcclCommunicator::close() noexcept {
  try {
    issue("close", [&](ncclComm_t comm) { return nccl_.finalize(comm); });
  } catch (const std::exception&) {
    return;  // It was aborted, which has freed it as well.
  }
  const std::scoped_lock lock(mutex_);
  if (comm_ != nullptr) nccl_.destroy(std::exchange(comm_, nullptr));
}

void NcclCommunicator::issue(std::string_view action,
                             const std::function<ncclResult_t(ncclComm_t)>& call) {
  RankSet& gpu_peers = this_ranks_activity().gpu_peers;
  gpu_peers = covering(gpu_peers, ranks_.handle().members);
  const Waiting waiting("NCCL", gpu_peers);
  {
    const std::scoped_lock lock(mutex_);
    poll(finishing);
    throw_if_ended();
    give_up_if_failed(call(comm_), action);
  }
  await(action);
}

void NcclCommunicator::check() {
  let_mpi_progress(ranks_);
  const std::scoped_lock lock(mutex_);
  poll(finishing);
  throw_if_ended();
}

void NcclCommunicator::abort() noexcept {
  failure_.record("the GPU collectives were aborted");
  const std::scoped_lock lock(mutex_);
  give_up();
}

// Until then, neither NCCL nor the stream may be given more work.
void NcclCommunicator::await(std::string_view action) {
  for (;; std::this_thread::yield()) {
    let_mpi_progress(ranks_);
    const std::scoped_lock lock(mutex_);
    const bool in_progress = poll(action);
    throw_if_ended();
    if (!in_progress) return;
  }
}

// CUDA also waits where nothing can poll: in a launch when its queue is full, when it loads a
// kernel, and when it takes or frees memory. An abort from this thread ends those waits too.
void NcclCommunicator::watch(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, watch_period, [&] { return stop.stop_requested(); })) {
    poll(finishing);
  }
}

bool NcclCommunicator::poll(std::string_view action) {
  if (!failure_.message().empty()) give_up();
  if (comm_ == nullptr) return false;
  ncclResult_t state = ncclSuccess;
  const ncclResult_t asked = nccl_.get_async_error(comm_, &state);
  give_up_if_failed(is_failure(asked) ? asked : state, action);
  return state == ncclInProgress;
}

void NcclCommunicator::give_up_if_failed(ncclResult_t result, std::string_view action) {
  if (!is_failure(result)) return;
  failure_.record(nccl_.describe_failure(result, action));
  give_up();
}

void NcclCommunicator::give_up() {
  if (comm_ != nullptr) nccl_.abort(std::exchange(comm_, nullptr));
}

void NcclCommunicator::throw_if_ended() const {
  if (comm_ == nullptr) throw RunError("{}", failure_.message());
}

}  // namespace lockstep
