#include "milestones.hpp"

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/device/cuda_calls.hpp"

namespace lockstep {
namespace {

constexpr size_t launches_a_milestone = 16;
constexpr std::chrono::milliseconds time_between_looks{250};

}  // namespace

Milestones::Milestones(Stream& stream) : stream_(static_cast<cudaStream_t>(stream.native())) {
  for (cudaEvent_t& event : events_) {
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  }
  stream.check_in_waits(check_);
}

Milestones::~Milestones() {
  for (cudaEvent_t event : events_) cudaEventDestroy(event);
}

void Milestones::note_launch() {
  if (++launches_ % launches_a_milestone != 0) return;
  check_cuda(cudaEventRecord(events_[placed_++ % events_.size()], stream_), "record an event");
  if (placed_ - passed_ > events_.size()) ++passed_;
  last_look_ = Clock::now();  // A short wait needs no look.
}

void Milestones::look() {
  if (Clock::now() - last_look_ < time_between_looks) return;
  last_look_ = Clock::now();
  for (; passed_ < placed_; ++passed_) {
    const cudaError_t status = cudaEventQuery(events_[passed_ % events_.size()]);
    if (status == cudaErrorNotReady) cudaGetLastError();  // Or the next launch is blamed for it.
    if (status != cudaSuccess) return;
    heartbeat();
  }
}

}  // namespace lockstep
