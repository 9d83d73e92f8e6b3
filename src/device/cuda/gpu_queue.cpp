#include "gpu_queue.hpp"

#include <thread>

#include "lockstep/base/activity.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/device/cuda_calls.hpp"

namespace lockstep {
namespace {

cudaStream_t create_stream(int ordinal) {
  check_cuda(cudaSetDevice(ordinal), fmt::format("open GPU {}", ordinal));
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return stream;
}

}  // namespace

GpuEvent::GpuEvent() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  handle_.reset(event);
}

GpuQueue::GpuQueue(int ordinal) : stream_(create_stream(ordinal), cudaStreamDestroy) {}

void GpuQueue::copy(const void* from, void* to, size_t bytes) const {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native()), "copy memory");
}

void GpuQueue::zero(void* data, size_t bytes) const {
  check_cuda(cudaMemsetAsync(data, 0, bytes, native()), "clear memory");
}

void GpuQueue::mark(const GpuEvent& event) const {
  check_cuda(cudaEventRecord(event.native(), native()), "record an event");
}

// One event serves every call: a wait keeps the point that the event had when it was queued.
void GpuQueue::follow(const GpuQueue& other) {
  other.mark(followed_);
  check_cuda(cudaStreamWaitEvent(native(), followed_.native(), cudaEventWaitDefault),
             "order two streams");
  for (const auto& check : other.checks_) add_check(check.lock());
}

void GpuQueue::add_check(const std::shared_ptr<const WaitCheck>& check) {
  std::erase_if(checks_, [&](const auto& held) { return held.expired() || held.lock() == check; });
  if (check) checks_.emplace_back(check);
}

void GpuQueue::wait() const {
  poll([&] { return cudaStreamQuery(native()); });
}

void GpuQueue::wait_for(const GpuEvent& event) const {
  poll([&] { return cudaEventQuery(event.native()); });
}

void GpuQueue::drain_device() const noexcept {
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Any later wait throws it again.
  }
  const Waiting waiting("the GPU", this_ranks_activity().gpu_peers);
  cudaDeviceSynchronize();
}

// The checks also run once the work has ended, since an aborted collective ends with wrong values.
void GpuQueue::poll(const std::function<cudaError_t()>& query) const {
  const Waiting waiting("the GPU", this_ranks_activity().gpu_peers);
  for (;; std::this_thread::yield()) {
    const cudaError_t status = query();
    if (status == cudaErrorNotReady) {
      cudaGetLastError();  // Or the next launch could be blamed for it.
    } else {
      check_cuda(status, "finish the GPU's work");
    }
    for (const auto& held : checks_) {
      if (const auto check = held.lock()) (*check)();
    }
    if (status == cudaSuccess) return;
  }
}

}  // namespace lockstep
